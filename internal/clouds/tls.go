package clouds

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// tls returns the client's settings, and the certificates that it trusts in place of the system's.
func (c entry) tls(env Env) (*tls.Config, []byte, error) {
	verify, verifyErr := c.settings.flag("verify", true)
	insecure, insecureErr := c.settings.flag("insecure", false)
	if err := cmp.Or(verifyErr, insecureErr); err != nil {
		return nil, nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: insecure || !verify}

	if cert, ok := c.settings["cert"]; ok {
		certPEM, certErr := readPEM(env, cert)
		keyPEM, keyErr := readPEM(env, cmp.Or(c.settings["key"], cert))
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, nil, err
		}
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: cert and key must be a matching pair in PEM: %w", cert.at, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	cacert, ok := c.settings["cacert"]
	if !ok || config.InsecureSkipVerify {
		return config, nil, nil
	}
	data, err := readPEM(env, cacert)
	if err != nil {
		return nil, nil, err
	}
	bundle := certificates(data)
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, nil, fmt.Errorf("%s: %s holds no PEM certificate; convert a DER file with \"openssl x509 -inform der\"", cacert.at, cacert.text)
	}
	return config, bundle, nil
}

func readPEM(env Env, path setting) ([]byte, error) {
	if strings.Contains(path.text, "-----BEGIN") {
		return nil, fmt.Errorf("%s: this must be the path of a PEM file, not its content", path.at)
	}
	data, err := os.ReadFile(env.expandHome(path.text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct the path (a relative one starts at the working folder)", path.at, err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// certificates drops whatever else a bundle holds: it is handed on to VMs, and a key must not be.
func certificates(data []byte) (bundle []byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
	return bundle
}
