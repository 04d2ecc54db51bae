package cloudinit

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// UserData is what a node is given.
type UserData struct {
	// Source is nil if the user has none.
	Source   *Source
	HostName string
	// SSHKeys are for the image's default user.
	SSHKeys []string
	// Alarm holds the shell's commands for the case that cloud-init has not written the files. No unit is started then.
	Alarm string

	files []writtenFile
	units []*unit
}

// A quoted is a string to every version of YAML, whatever it holds.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// A writtenFile is an item of write_files.
type writtenFile struct {
	Path        quoted `yaml:"path"`
	Permissions quoted `yaml:"permissions"`
	Encoding    string `yaml:"encoding,omitempty"`
	Content     quoted `yaml:"content"`
}

// SetFile writes a file, in place of any other at that path.
func (u *UserData) SetFile(path string, mode int, content []byte) {
	u.files = slices.DeleteFunc(u.files, func(other writtenFile) bool { return other.Path == quoted(path) })
	u.files = append(u.files, newFile(path, mode, content))
}

func newFile(path string, mode int, content []byte) writtenFile {
	file := writtenFile{Path: quoted(path), Permissions: quoted(fmt.Sprintf("%04o", mode)), Content: quoted(content)}
	if !isPlain(string(content)) {
		file.Encoding, file.Content = "b64", quoted(base64.StdEncoding.EncodeToString(content))
	}
	return file
}

// isPlain reports whether text is printable ASCII. cloud-init garbles any other in a part that is not in base64.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' && r != '\t' })
}

// A part is one of a MIME message.
type part struct {
	// name orders the scripts, among which the user's runcmd is one of that name.
	name, mediaType string
	// merge is the rule by which a cloud-config joins those before it. What they state has no say in that.
	merge string
	text  string
}

const (
	appending = "list(append)+dict(no_replace,recurse_list)+str()"
	replacing = "dict(replace)+list()+str()"
)

func (u *UserData) parts() ([]part, error) {
	var parts []part
	if u.Source != nil && u.Source.text != "" {
		parts = append(parts, part{name: "user", mediaType: u.Source.mediaType, text: u.Source.text})
	}
	// Some distributions would take the cloud's long name.
	name, err := cloudConfig(struct {
		HostName   quoted `yaml:"hostname"`
		Preserve   bool   `yaml:"preserve_hostname"`
		PreferFQDN bool   `yaml:"prefer_fqdn_over_hostname"`
	}{HostName: quoted(u.HostName)})
	if err != nil {
		return nil, err
	}
	parts = append(parts, part{"planctl-name", typeConfig, replacing, name})

	var lists struct {
		SSHKeys []quoted      `yaml:"ssh_authorized_keys,omitempty"`
		Files   []writtenFile `yaml:"write_files,omitempty"`
	}
	for _, key := range u.SSHKeys {
		lists.SSHKeys = append(lists.SSHKeys, quoted(key))
	}
	if len(u.files)+len(u.units) > 0 {
		lists.Files = append(slices.Clone(u.files), newFile(writtenMarker, 0o644, nil))
	}
	if len(lists.SSHKeys)+len(lists.Files) > 0 {
		text, err := cloudConfig(lists)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{"planctl-lists", typeConfig, appending, text})
	}
	if len(lists.Files) > 0 {
		parts = append(parts, part{name: "zz-planctl", mediaType: typeScript, text: u.lastScript()})
	}
	return parts, nil
}

func cloudConfig(keys any) (string, error) {
	text, err := yaml.Marshal(keys)
	return "#cloud-config\n" + string(text), err
}

// Bytes returns the user data as a MIME message, which is compressed if it has more than plainLimit bytes.
func (u *UserData) Bytes(plainLimit int) ([]byte, error) {
	parts, err := u.parts()
	if err != nil {
		return nil, err
	}
	message, err := multipartOf(parts)
	if err != nil || len(message) <= plainLimit {
		return message, err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(message); err != nil {
		return nil, err
	}
	err = packer.Close()
	return packed.Bytes(), err
}

func multipartOf(parts []part) ([]byte, error) {
	var message bytes.Buffer
	writer := multipart.NewWriter(&message)
	// No text holds its own hash.
	sum := sha256.Sum256(fmt.Append(nil, parts))
	if err := writer.SetBoundary(fmt.Sprintf("%x", sum[:16])); err != nil {
		return nil, err
	}
	fmt.Fprintf(&message, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for _, p := range parts {
		header := textproto.MIMEHeader{
			"Content-Type":        {p.mediaType},
			"Content-Disposition": {fmt.Sprintf("attachment; filename=%q", p.name)},
		}
		if p.merge != "" {
			header.Set("Merge-Type", p.merge)
		}
		if !isPlain(p.text) {
			header.Set("Content-Transfer-Encoding", "base64")
			p.text = base64.StdEncoding.EncodeToString([]byte(p.text))
		}
		body, err := writer.CreatePart(header)
		if err != nil {
			return nil, err
		}
		fmt.Fprint(body, p.text)
	}
	err := writer.Close()
	return message.Bytes(), err
}
