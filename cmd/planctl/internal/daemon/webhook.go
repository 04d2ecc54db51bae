package daemon

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// serveWebhook wakes the poll, and that is all. The body is never parsed, so what is applied
// comes from the repository alone, and a replayed delivery costs one poll.
func (d *Daemon) serveWebhook(w http.ResponseWriter, r *http.Request) {
	if d.options.Exposure.WebhookSecretFile == "" {
		http.Error(w, "the webhook is off; --webhook-secret-file turns it on", http.StatusNotFound)
		return
	}
	secret, err := d.options.Exposure.webhookSecret()
	if err != nil {
		d.refuseAll(w, err)
		return
	}
	valid, err := verifyWebhook(r, secret)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		http.Error(w, fmt.Sprintf("the body is over %d MiB", maxBodyBytes>>20), http.StatusRequestEntityTooLarge)
	case err != nil:
		http.Error(w, "the body is cut short", http.StatusBadRequest)
	case !valid:
		http.Error(w, "the signature or token is missing or wrong; give the Git host the daemon's webhook secret", http.StatusUnauthorized)
	default:
		d.wake()
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprintln(w, "polling")
	}
}

// verifyWebhook checks GitHub's or Gitea's HMAC of the body, or else GitLab's copy of the secret.
func verifyWebhook(r *http.Request, secret string) (bool, error) {
	signature := cmp.Or(strings.TrimPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256="), r.Header.Get("X-Gitea-Signature"))
	if signature == "" {
		return sameSecret(r.Header.Get("X-Gitlab-Token"), secret), nil
	}
	mac := hmac.New(sha256.New, []byte(secret))
	if _, err := io.Copy(mac, r.Body); err != nil {
		return false, err
	}
	return sameSecret(strings.ToLower(signature), hex.EncodeToString(mac.Sum(nil))), nil
}
