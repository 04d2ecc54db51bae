package ignition

import (
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
)

// A Remote is a place from which a node can fetch a config.
type Remote struct {
	URL string
	// Header is the name of a header that the request needs, and Secret its value.
	Header, Secret string
	// CA holds the certificates, as PEM, that the node must trust to fetch it.
	CA []byte
}

// headerTimeout is in seconds. Ignition's own 10 are too few for a busy store.
const headerTimeout = 120

// CheckRemote fails for a config that no Pointer can fetch.
func (c *Config) CheckRemote() error {
	if c.version == version2 {
		return errors.New("has spec 2.2.0, in which a pointer cannot send credentials; shorten it, or write it in spec 3")
	}
	return nil
}

// Pointer returns a small config that fetches another, whose bytes are data, and checks its hash.
func Pointer(data []byte, at Remote) (*Config, error) {
	target, err := Parse(data)
	if err != nil {
		return nil, err
	}
	if err := target.CheckRemote(); err != nil {
		return nil, err
	}
	c := empty(max(target.version, "3.1.0")) // the first with headers
	settings := c.root.at("ignition")
	settings.at("timeouts")["httpResponseHeaders"] = headerTimeout
	settings.at("config").add("merge", map[string]any{
		"source":       at.URL,
		"httpHeaders":  []any{map[string]any{"name": at.Header, "value": at.Secret}},
		"verification": map[string]any{"hash": fmt.Sprintf("sha512-%x", sha512.Sum512(data))},
	})
	if proxy, ok := target.root.at("ignition")["proxy"]; ok {
		settings["proxy"] = proxy
	}
	// Older releases of Ignition read only the first certificate of an entry.
	for block, rest := pem.Decode(at.CA); block != nil; block, rest = pem.Decode(rest) {
		settings.at("security", "tls").find("certificateAuthorities", "source", dataURL(pem.EncodeToMemory(block)))
	}
	return c, nil
}
