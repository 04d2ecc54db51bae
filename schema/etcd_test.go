package schema_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/schema"
)

func TestEtcdTLSFilesHoweverSaved(t *testing.T) {
	authority := kubetest.NewAuthority(t)
	cert, key := authority.Issue(t, "planctl", time.Now().Add(time.Hour))
	for name, save := range map[string]func(string) string{
		"as it is":    func(text string) string { return text },
		"by Notepad":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"blank lines": func(text string) string { return "\n\n" + text + "\n\n" },
		"no last end": strings.TrimSpace,
	} {
		file := func(content []byte) *schema.File { return schema.NewFile(name, []byte(save(string(content)))) }
		config, err := (&schema.EtcdTLS{CA: file(authority.Cert), Cert: file(cert), Key: file(key)}).Config()
		if err != nil || len(config.Certificates) != 1 {
			t.Errorf("%s: %v", name, err)
		}
	}
}
