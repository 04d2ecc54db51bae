//go:build lab

package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os"
	"regexp"
	"strings"

	"github.com/kdomanski/iso9660"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/test/e2e/harness"
)

var bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// expectHarmlessUserData demands that a node's NoCloud disk has no private key, and that its token is not in a log.
func (c *kubeCluster) expectHarmlessUserData(node, log string) {
	c.t.Helper()
	userData, err := c.userData(node)
	c.must(err)
	token := bootstrapToken.FindString(userData)
	if token == "" {
		c.t.Fatalf("the test cannot read the user data of %s, as it finds no token there", node)
	}
	if _, secret, _ := strings.Cut(token, "."); strings.Contains(log, secret) || strings.Contains(c.host.Console(node), secret) {
		c.t.Fatalf("the token of %s is in planctl's log or on its console", node)
	}
	// The second is how PEM begins inside a kubeconfig.
	for _, sign := range []string{"PRIVATE KEY", base64.StdEncoding.EncodeToString([]byte("-----BEGI")), "AGE-SECRET-KEY"} {
		if strings.Contains(userData, sign) {
			c.t.Fatalf("the user data of %s has %q", node, sign)
		}
	}
}

// userData returns all the text on a node's NoCloud disk, decoded.
func (c *kubeCluster) userData(node string) (string, error) {
	for _, field := range strings.Fields(c.host.Virsh("domblklist", node)) {
		if !strings.HasPrefix(field, "/") {
			continue
		}
		if message, err := noCloudUserData(harness.HostPath(field)); err == nil {
			return decodeUserData(message)
		}
	}
	return "", fmt.Errorf("%s has no NoCloud disk", node)
}

func noCloudUserData(path string) ([]byte, error) {
	disk, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	image, err := iso9660.OpenImage(disk)
	if err != nil {
		return nil, err
	}
	root, err := image.RootDir()
	if err != nil {
		return nil, err
	}
	files, err := root.GetChildren()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if file.Name() == "user-data" {
			return io.ReadAll(file.Reader())
		}
	}
	return nil, errors.New("it has no user-data")
}

// decodeUserData returns the parts of a MIME message, and the files that they write. It refuses what it cannot decode.
func decodeUserData(data []byte) (string, error) {
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for parts := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return all.String(), nil
		} else if err != nil {
			return "", err
		}
		text, err := decode(part.Header.Get("Content-Transfer-Encoding"), part)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&all, text)
		if !strings.HasPrefix(text, "#cloud-config") {
			continue
		}
		var config struct {
			Files []struct{ Encoding, Content string } `json:"write_files"`
		}
		if err := yaml.Unmarshal([]byte(text), &config); err != nil {
			return "", err
		}
		for _, file := range config.Files {
			content, err := decode(file.Encoding, strings.NewReader(file.Content))
			if err != nil {
				return "", err
			}
			fmt.Fprintln(&all, content)
		}
	}
}

func decode(encoding string, r io.Reader) (string, error) {
	switch encoding {
	case "":
	case "b64", "base64":
		r = base64.NewDecoder(base64.StdEncoding, r)
	default:
		return "", fmt.Errorf("the test does not know the encoding %q", encoding)
	}
	text, err := io.ReadAll(r)
	return string(text), err
}
