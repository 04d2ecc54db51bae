package main

import (
	"errors"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/daemon"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

// opener picks each site's provider, with the credentials in env.
func opener(env clouds.Env) daemon.Opener {
	return func(site *schema.Site, onRequest func(string, int, time.Duration)) (providers.Provider, error) {
		if site.OpenStack == nil {
			return nil, errors.New("this planctl can validate a libvirt site but not use it")
		}
		return openstack.New(site, openstack.Options{Env: env, OnRequest: onRequest})
	}
}
