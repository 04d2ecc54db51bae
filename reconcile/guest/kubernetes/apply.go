package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

const (
	defaultApplyLimit = time.Minute
	applyPause        = 500 * time.Millisecond
)

// An apiResource is one entry of the server's discovery.
type apiResource struct {
	Name, Kind string
	Namespaced bool
}

// An applier applies the objects of one manifest.
type applier struct {
	*client
	// served holds the resources of each apiVersion that has been asked for.
	served map[string][]apiResource
}

// applyAll applies objects in order. One that fails for a reason that may pass, such as a CRD
// that is not served yet or a webhook that is starting, is tried again until the limit.
func (s session) applyAll(ctx context.Context, manifest schema.Manifest) error {
	a := applier{s.client, map[string][]apiResource{}}
	deadline := time.Now().Add(cmp.Or(s.applyLimit, defaultApplyLimit))
	for _, object := range manifest.Objects {
		err := a.applyOne(ctx, object)
		for err != nil && mayPass(err) && time.Now().Before(deadline) && ctx.Err() == nil {
			time.Sleep(applyPause)
			err = a.applyOne(ctx, object)
		}
		if answer, ok := errors.AsType[*apiError](err); ok && (manifest.Private || object.Kind == "Secret") {
			err = answer.withoutValues()
		}
		if err != nil {
			return hashlessError{fmt.Errorf("%s: %w", object, err)}
		}
	}
	return nil
}

// A hashlessError shows no hash in an object's name, which a failed request repeats in its URL.
type hashlessError struct{ error }

func (e hashlessError) Error() string { return manifests.HideHashes(e.error.Error()) }
func (e hashlessError) Unwrap() error { return e.error }

func mayPass(err error) bool {
	// The server answers an object that does not fit its schema with a 500.
	misfit := strings.Contains(err.Error(), "failed to create typed patch object")
	final := []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnprocessableEntity}
	return !misfit && !slices.Contains(final, statusOf(err))
}

// withoutValues drops the server's message, which may quote the object.
func (e *apiError) withoutValues() error {
	text := cmp.Or(e.Reason, http.StatusText(e.code))
	for _, cause := range e.Details.Causes {
		text += " " + cause.Field
	}
	return fmt.Errorf("%s (%d); the server's message is left out, as it may quote a secret", text, e.code)
}

func (a applier) applyOne(ctx context.Context, object schema.ManifestObject) error {
	base := "/apis/" + object.APIVersion
	if !strings.Contains(object.APIVersion, "/") {
		base = "/api/" + object.APIVersion
	}
	isIt := func(r apiResource) bool { return r.Kind == object.Kind && !strings.Contains(r.Name, "/") }
	if !slices.ContainsFunc(a.served[base], isIt) {
		discovery, err := get[struct{ Resources []apiResource }](ctx, a.client, base)
		if err != nil && !notFound(err) {
			return err
		}
		a.served[base] = discovery.Resources
	}
	i := slices.IndexFunc(a.served[base], isIt)
	if i < 0 {
		return fmt.Errorf("the cluster does not serve this kind in %s; apply its CRD earlier", object.APIVersion)
	}
	resource := a.served[base][i]
	if resource.Namespaced {
		base += "/namespaces/" + cmp.Or(object.Namespace, "default")
	}
	content, err := object.Content.Bytes()
	if err != nil {
		return err
	}
	return a.apply(ctx, base+"/"+resource.Name+"/"+object.Name, json.RawMessage(content))
}
