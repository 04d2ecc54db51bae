package kubeconfig

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const pageSize = 500

// dateKey is the context key of a *time.Time, in which the transport puts an answer's Date.
type dateKey struct{}

type page interface {
	runtime.Object
	metav1.ListInterface
}

// List returns the items of all pages, or none and an error, and the time by the server's clock.
// It takes the List method of a Connection's client, whose items must be of type T.
func List[T any, P page](ctx context.Context, list func(context.Context, metav1.ListOptions) (P, error), options metav1.ListOptions) ([]T, time.Time, error) {
	var all []T
	var now time.Time
	ctx = context.WithValue(ctx, dateKey{}, &now)
	options.Limit = pageSize
	for {
		items, err := list(ctx, options)
		if err != nil {
			return nil, now, err
		}
		// client-go reads any JSON object as an empty list.
		if items.GetResourceVersion() == "" {
			return nil, now, errors.New("what answers is no Kubernetes API")
		}
		pointer, err := meta.GetItemsPtr(items)
		if err != nil {
			return nil, now, err
		}
		all = append(all, *pointer.(*[]T)...)
		options.Continue = items.GetContinue()
		if options.Continue == "" {
			return all, now, nil
		}
	}
}
