package capi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/manifests"
)

// A connection leads to the management cluster.
type connection struct {
	*clients
	// kubeconfig holds only the site's context, so that Helm can go nowhere else.
	kubeconfig []byte
	// files are those from which it was read.
	files []string
}

func (p *provider) connect() (*connection, error) {
	config, files, err := p.loadKubeconfig()
	name := "KUBECONFIG or ~/.kube/config"
	if p.site.Kubeconfig != nil {
		name = p.site.Kubeconfig.Name
	}
	var c *connection
	if err == nil {
		c, err = p.connectTo(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the management cluster's kubeconfig (%s): %w", name, err)
	}
	c.files = files
	return c, nil
}

func (p *provider) loadKubeconfig() (config *api.Config, files []string, err error) {
	named := p.site.Kubeconfig
	if named == nil {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil
		config, err = rules.Load()
		if err != nil {
			return nil, nil, fmt.Errorf("it cannot be read or parsed%s", manifests.Where(err))
		}
		if len(config.Contexts) == 0 {
			return nil, nil, errors.New("there is none; set KUBECONFIG, or state kubeconfig in the site")
		}
		return config, rules.Precedence, nil
	}
	content, err := named.Bytes()
	if err != nil {
		return nil, nil, err
	}
	config, err = clientcmd.Load(manifests.Text(content))
	if err != nil {
		return nil, nil, fmt.Errorf("it cannot be parsed%s", manifests.Where(err))
	}
	if name, secret := strings.CutPrefix(named.Name, "secret:"); secret && !strings.HasSuffix(name, ".age") {
		files = []string{filepath.Join(p.options.SecretsDir, name)}
	}
	return config, files, nil
}

func (p *provider) connectTo(config *api.Config) (c *connection, err error) {
	config.CurrentContext = cmp.Or(p.site.Context, config.CurrentContext)
	if config.Contexts[config.CurrentContext] == nil {
		return nil, fmt.Errorf("it has no context %q; state one that it has as the site's context", config.CurrentContext)
	}
	if err := api.MinifyConfig(config); err != nil {
		return nil, err
	}
	c = &connection{}
	c.kubeconfig, err = clientcmd.Write(*config)
	if err != nil {
		return nil, err
	}
	// No plan chose the operator's own kubeconfig, so it may do all that it does for kubectl.
	settings, err := kubeconfig.Config[kubeconfig.File](c.kubeconfig, nil, p.options.Trusted || p.site.Kubeconfig == nil)
	if err != nil {
		return nil, err
	}
	if p.options.OnRequest != nil {
		settings.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{next, p.options.OnRequest} })
	}
	c.clients, err = newClients(settings)
	return c, err
}

func (c *connection) warnings() (warnings []string) {
	for _, file := range c.files {
		if info, err := os.Stat(file); err == nil && info.Mode().Perm()&0o044 != 0 {
			warnings = append(warnings, fmt.Sprintf("others can read %s, the management cluster's kubeconfig: chmod 600 it", file))
		}
	}
	return warnings
}

// A meter reports each request, for the metrics.
type meter struct {
	next      http.RoundTripper
	onRequest func(service string, status int, took time.Duration)
}

func (m meter) RoundTrip(request *http.Request) (*http.Response, error) {
	start, status := time.Now(), 0
	response, err := m.next.RoundTrip(request)
	if err == nil {
		status = response.StatusCode
	}
	m.onRequest("kubernetes", status, time.Since(start))
	return response, err
}

// WrappedRoundTripper lets client-go close the connections below.
func (m meter) WrappedRoundTripper() http.RoundTripper { return m.next }
