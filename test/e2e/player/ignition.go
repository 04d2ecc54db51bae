//go:build lab

package player

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/coreos/ignition/v2/config/validate"
	"github.com/vincent-petithory/dataurl"
)

const configServerPort = "22623"

// A bootConfig is what Ignition makes of a machine's user data, up to the machine config server.
type bootConfig struct {
	files       map[string][]byte
	authorities [][]byte
	// configServer is the address of the rest, if this is a pointer config.
	configServer *url.URL
}

// pool returns the machine config pool that the machine asks for, if any.
func (b *bootConfig) pool() string {
	if b.configServer == nil {
		return ""
	}
	return strings.TrimPrefix(b.configServer.Path, "/config/")
}

func (b *bootConfig) trusts(ca []byte) bool {
	return slices.ContainsFunc(b.authorities, func(bundle []byte) bool { return bytes.Contains(bundle, bytes.TrimSpace(ca)) })
}

func readIgnition(userData []byte) (*bootConfig, error) {
	b := &bootConfig{files: map[string][]byte{}}
	if !json.Valid(userData) {
		return b, nil // It is for cloud-init.
	}
	if err := b.add(userData); err != nil {
		return nil, fmt.Errorf("its Ignition config: %w", err)
	}
	return b, nil
}

// add reads a config as one of spec 3.5, which has all the fields of the earlier ones.
func (b *bootConfig) add(text []byte) error {
	var config types.Config
	if err := json.Unmarshal(text, &config); err != nil {
		return err
	}
	config.Ignition.Version = types.MaxVersion.String()
	if report := validate.ValidateWithContext(config, nil); report.IsFatal() {
		return fmt.Errorf("it is invalid: %s", report)
	}
	for _, resource := range config.Ignition.Security.TLS.CertificateAuthorities {
		bundle, err := fetch(resource)
		if err != nil {
			return err
		}
		b.authorities = append(b.authorities, bundle)
	}
	for _, file := range config.Storage.Files {
		content, err := fetch(file.Contents)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		b.files[file.Path] = content
	}
	// What is merged wins.
	for _, resource := range config.Ignition.Config.Merge {
		if source, err := url.Parse(*resource.Source); err == nil && source.Port() == configServerPort {
			b.configServer = source
			continue
		}
		child, err := fetch(resource)
		if err == nil {
			err = b.add(child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fetch(resource types.Resource) ([]byte, error) {
	if resource.Source == nil {
		return nil, nil
	}
	body, err := open(*resource.Source, resource.HTTPHeaders)
	if err == nil && resource.Compression != nil && *resource.Compression == "gzip" {
		var reader io.Reader
		if reader, err = gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, err = io.ReadAll(reader)
		}
	}
	if want := resource.Verification.Hash; err == nil && want != nil && *want != fmt.Sprintf("sha512-%x", sha512.Sum512(body)) {
		err = fmt.Errorf("%.80s does not have its hash", *resource.Source)
	}
	return body, err
}

func open(source string, headers types.HTTPHeaders) ([]byte, error) {
	if strings.HasPrefix(source, "data:") {
		data, err := dataurl.DecodeString(source)
		if err != nil {
			return nil, err
		}
		return data.Data, nil
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Hostname() != "127.0.0.1" {
		return nil, fmt.Errorf("%s is not on loopback", source)
	}
	if request.Header, err = headers.Parse(); err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", source, response.Status)
	}
	return io.ReadAll(response.Body)
}
