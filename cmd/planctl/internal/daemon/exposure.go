package daemon

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"

	"github.com/planctl/planctl/internal/secrets"
)

// maxBodyBytes is the most that GitHub sends to a webhook. No other route reads a body.
const maxBodyBytes = 25 << 20

// Exposure says who may use the daemon's routes. Each file is optional, and is read at each
// request, so that a rotation needs no restart.
type Exposure struct {
	// ConfigFile is a Prometheus web configuration: TLS, client certificates and basic authentication.
	ConfigFile string
	// TokenFile holds the token for all but the probes and the webhook.
	TokenFile string
	// WebhookSecretFile holds the secret that is shared with the Git host.
	WebhookSecretFile string
}

// Check finds an invalid file at the start, and not at the first request.
func (e Exposure) Check() error {
	config, err := e.config()
	if err != nil {
		return err
	}
	if e.TokenFile != "" && len(config.Users) > 0 {
		return fmt.Errorf("%s has basic_auth_users, and a request cannot carry both a password and the token; use one of them", e.ConfigFile)
	}
	var tokenErr, secretErr error
	if e.TokenFile != "" {
		_, tokenErr = e.token()
	}
	if e.WebhookSecretFile != "" {
		_, secretErr = e.webhookSecret()
	}
	return errors.Join(tokenErr, secretErr)
}

func (e Exposure) token() (string, error) { return secrets.ReadToken(e.TokenFile, "web token") }

func (e Exposure) webhookSecret() (string, error) {
	return secrets.ReadToken(e.WebhookSecretFile, "webhook secret")
}

func (e Exposure) config() (config web.Config, err error) {
	if e.ConfigFile == "" {
		return config, nil
	}
	if err := web.Validate(e.ConfigFile); err != nil {
		return config, fmt.Errorf("the web configuration %s: %w", e.ConfigFile, err)
	}
	data, err := os.ReadFile(e.ConfigFile)
	if err != nil {
		return config, err
	}
	return config, yaml.Unmarshal(data, &config)
}

// anonymous reports whether clients need no authentication.
func (e Exposure) anonymous() bool {
	config, _ := e.config() // Check has reported any error.
	return e.TokenFile == "" && len(config.Users) == 0 && config.TLSConfig.ClientAuth != "RequireAndVerifyClientCert"
}

// expose answers requests until ctx ends.
func (d *Daemon) expose(ctx context.Context, listener net.Listener) error {
	exposure, log := d.options.Exposure, d.options.Log
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && exposure.anonymous() {
		log.Warn("anyone who reaches this address can read the state of the fleet; set --web-token-file or --web-config-file", "address", address.String())
	}
	// A kubelet and a Git host have no token.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", d.serveReady)
	mux.HandleFunc("POST /webhook", d.serveWebhook)
	mux.Handle("/", d.requireToken(d.routes()))
	return serveHTTP(ctx, listener, http.MaxBytesHandler(mux, maxBodyBytes), func(server *http.Server, listener net.Listener) error {
		server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
		if exposure.ConfigFile == "" {
			return server.Serve(listener)
		}
		return web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &exposure.ConfigFile}, log)
	})
}

// requireToken takes the token as a bearer token or, for browsers, as the password of any user.
func (d *Daemon) requireToken(next http.Handler) http.Handler {
	if d.options.Exposure.TokenFile == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := d.options.Exposure.token()
		if err != nil {
			d.refuseAll(w, err)
			return
		}
		_, given, _ := r.BasicAuth()
		if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			given = strings.TrimSpace(bearer)
		}
		if !sameSecret(given, token) {
			w.Header().Set("WWW-Authenticate", `Basic realm="planctl"`)
			http.Error(w, "give the token, as a bearer token or as the password of any user", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refuseAll answers while a secret cannot be read.
func (d *Daemon) refuseAll(w http.ResponseWriter, err error) {
	d.options.Log.Error("refused a request", "error", err)
	http.Error(w, "the daemon cannot read its secret; its log says why", http.StatusInternalServerError)
}

// sameSecret compares hashes, so that its time tells neither the secret's content nor its length.
func sameSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
