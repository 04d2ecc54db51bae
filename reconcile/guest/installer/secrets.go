package installer

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

// maxNesting bounds how often a secret is unwrapped, as a Secret's base64 of JSON with base64 of user:password is.
const maxNesting = 6

var (
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:(\S+)@`)
	assignment  = regexp.MustCompile(`^[^:=]+[:=]\s*["']?(.+?)["']?$`)
)

// A secretSet holds what no message may show.
type secretSet struct {
	// known is true for a secret of which a piece is one too. It is false for a document, whose keys are not.
	known map[string]bool
}

// secretsOf returns all that a run was given in secret, and what it has written so far.
func secretsOf(cluster *schema.Cluster, job Job, files map[string][]byte) *secretSet {
	s, o := &secretSet{known: map[string]bool{}}, cluster.OpenShift
	text := func(file *schema.File) string {
		content, _ := file.Bytes() // The run had them all.
		return string(manifests.Text(content))
	}
	s.addDocument(text(o.PullSecret), 0)
	for _, bmc := range o.Fencing {
		password := strings.TrimRight(text(bmc.Password), "\r\n")
		s.add(password, 0)
		s.known[password] = true
	}
	for _, file := range o.ExtraFiles {
		s.addDocument(text(file), 0)
	}
	for _, manifest := range o.Manifests {
		for _, object := range manifest.Objects {
			if manifest.Private || object.Kind == "Secret" {
				s.addObject(text(object.Content))
			}
		}
	}
	if job.Cloud != nil {
		s.known[job.Cloud.Auth.Password], s.known[job.Cloud.Auth.ApplicationCredentialSecret] = true, true
		for _, variable := range networkEnvironment() {
			s.addURLPasswords(variable)
		}
	}
	s.add(string(files[PasswordFile]), 0)
	var admin struct{ Users []struct{ User any } }
	_ = yaml.Unmarshal(files[KubeconfigFile], &admin) // A run that failed may have written none.
	for _, user := range admin.Users {
		s.addValues(user.User, 0)
	}
	delete(s.known, "")
	return s
}

// add takes a secret, and those that are within it.
func (s *secretSet) add(secret string, depth int) {
	secret = strings.TrimSpace(secret)
	if _, known := s.known[secret]; known || secret == "" || depth > maxNesting {
		return
	}
	if json.Valid([]byte(secret)) && s.addDocument(secret, depth+1) {
		return
	}
	s.known[secret] = true
	s.addURLPasswords(secret)
	if strings.Contains(secret, "\n") {
		for line := range strings.Lines(secret) {
			s.addLine(line, depth)
		}
	}
	if plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(secret, "=")); err == nil && len(plain) >= inWords && utf8.Valid(plain) {
		s.addLine(string(plain), depth)
	}
	if strings.HasPrefix(secret, "data:") {
		if url, err := dataurl.DecodeString(secret); err == nil {
			s.addLine(string(url.Data), depth)
		}
	}
}

// addLine takes a text that may be of the form user:password or key=value.
func (s *secretSet) addLine(line string, depth int) {
	s.add(line, depth+1)
	if match := assignment.FindStringSubmatch(strings.TrimSpace(line)); match != nil && !json.Valid([]byte(line)) {
		s.add(match[1], depth+1)
	}
}

func (s *secretSet) addURLPasswords(text string) {
	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		s.known[match[1]] = true
		if plain, err := dataurl.UnescapeToString(match[1]); err == nil {
			s.known[plain] = true
		}
	}
}

// addDocument takes a mapping in YAML or JSON, whole and value by value. It reports whether the text is one.
func (s *secretSet) addDocument(text string, depth int) bool {
	var document map[string]any
	if json.Unmarshal([]byte(text), &document) != nil && yaml.Unmarshal([]byte(text), &document) != nil || len(document) == 0 {
		return false
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(text)) // It writes nothing of YAML.
	s.known[text], s.known[compact.String()] = false, false
	s.addValues(document, depth)
	return true
}

// addObject leaves out what names a Kubernetes object, which a message needs.
func (s *secretSet) addObject(text string) {
	var object map[string]any
	_ = json.Unmarshal([]byte(text), &object) // The loader has made it.
	delete(object, "apiVersion")
	delete(object, "kind")
	if metadata, ok := object["metadata"].(map[string]any); ok {
		delete(metadata, "name")
		delete(metadata, "namespace")
	}
	s.addValues(object, 0)
}

func (s *secretSet) addValues(value any, depth int) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			s.addValues(inner, depth)
		}
	case []any:
		for _, inner := range value {
			s.addValues(inner, depth)
		}
	case string:
		s.add(value, depth)
	case float64:
		// A long number may be a password without its quotes.
		if digits := strconv.FormatFloat(value, 'f', -1, 64); len(digits) >= inWords {
			s.known[digits] = true
		}
	}
}
