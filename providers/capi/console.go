package capi

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planctl/planctl/providers"
)

var _ providers.Console = (*provider)(nil)

// ReadConsole implements providers.Console. It asks Nova about the server that the Machine names.
func (p *provider) ReadConsole(ctx context.Context, vm providers.Object, atLeast int) (string, error) {
	s := p.session()
	found, err := s.dynamic.Resource(s.resources.machines).Namespace(vm.Parent).Get(ctx, vm.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && string(found.GetUID()) != vm.ID {
		return "", providers.ErrGone
	} else if err != nil {
		return "", fmt.Errorf("reading the Machine: %w", s.explain(err))
	}
	providerID, _, _ := unstructured.NestedString(found.Object, "spec", "providerID") // Anything but a text names no server.
	server, named := serverIn(providerID)
	if !named {
		return "", fmt.Errorf("%w, as the Machine names no server yet; if openstack server list has one, try openstack console log show %s",
			providers.ErrNoLogNow, vm.Name)
	}
	return p.project.ReadConsole(ctx, server, atLeast)
}

// serverIn reads openstack:///ID, which may have a region before its third slash.
func serverIn(providerID string) (id string, named bool) {
	rest, ours := strings.CutPrefix(providerID, "openstack://")
	_, id, _ = strings.Cut(rest, "/")
	return id, ours && uuid.Validate(id) == nil
}
