package ignition

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"regexp"
	"time"

	"github.com/vincent-petithory/dataurl"
)

// maxUnpacked bounds what is searched of one compressed file.
const maxUnpacked = 4 << 20

// An Expiry is the end of a certificate that a config holds.
type Expiry struct {
	// Where is the path of the file that has it, or the field.
	Where string
	At    time.Time
}

// FirstExpiry returns when the config stops being usable. It is zero without certificates.
func (c *Config) FirstExpiry() (first Expiry) {
	note := func(found Expiry) {
		if !found.At.IsZero() && (first.At.IsZero() || found.At.Before(first.At)) {
			first = found
		}
	}
	for _, authority := range c.root.at("ignition", "security", "tls").list("certificateAuthorities") {
		note(Expiry{"ignition.security.tls.certificateAuthorities", endOf(embedded(authority.(map[string]any)))})
	}
	for _, item := range c.root.at("storage").list("files") {
		file := object(item.(map[string]any))
		content := embedded(file.at("contents"))
		note(Expiry{file.text("path"), endOf(content)})
		for _, match := range kubeconfigCertificate.FindAllSubmatch(content, -1) {
			decoded, _ := base64.StdEncoding.DecodeString(string(match[1])) // What does not decode is no certificate.
			note(Expiry{file.text("path"), endOf(decoded)})
		}
	}
	for _, child := range c.root.at("ignition", "config").list(c.mergeList()) {
		if config, err := Parse(embedded(child.(map[string]any))); err == nil {
			note(config.FirstExpiry())
		}
	}
	return first
}

var kubeconfigCertificate = regexp.MustCompile(`client-certificate-data"?: *"?([\w+/=]+)`)

// embedded returns the content of a resource, or nil if it is elsewhere.
func embedded(resource object) []byte {
	url, err := dataurl.DecodeString(resource.text("source"))
	if err != nil {
		return nil
	}
	if unpacker, err := gzip.NewReader(bytes.NewReader(url.Data)); err == nil {
		content, _ := io.ReadAll(io.LimitReader(unpacker, maxUnpacked)) // A part is still worth searching.
		return content
	}
	return url.Data
}

// endOf returns when a PEM file is of no more use: when a certificate that is no CA expires,
// or its last one does. Bundles of trusted CAs commonly keep some that have expired.
func endOf(content []byte) time.Time {
	var firstLeaf, last time.Time
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue
		}
		end := certificate.NotAfter
		if !certificate.IsCA && (firstLeaf.IsZero() || end.Before(firstLeaf)) {
			firstLeaf = end
		}
		if end.After(last) {
			last = end
		}
	}
	if !firstLeaf.IsZero() {
		return firstLeaf
	}
	return last
}
