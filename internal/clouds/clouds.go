// Package clouds finds OpenStack credentials where the Python client finds them: in clouds.yaml,
// secure.yaml, the profiles of clouds-public.yaml and the OS_* variables. It makes no request,
// and its errors never quote a value that could be a secret.
package clouds

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Cloud is all that is needed to log in to one region of one cloud.
type Cloud struct {
	Name string
	// InFile is false for the cloud that is made of OS_* variables.
	InFile bool
	// Auth allows re-authentication unless it rests on a token or a one-time passcode.
	Auth gophercloud.AuthOptions
	// Endpoint has the region, which may be empty, and the interface.
	Endpoint gophercloud.EndpointOpts
	// TLS is never nil.
	TLS *tls.Config
	// CACert holds the certificates of the cacert file as PEM, and nothing else of that file.
	CACert []byte
}

// String keeps the credentials out of formatted text.
func (c Cloud) String() string { return c.Name }

// LogValue keeps the credentials out of structured logs.
func (c Cloud) LogValue() slog.Value { return slog.StringValue(c.Name) }

// Load resolves a cloud. With no name it takes the one that OS_CLOUD names, else the OS_*
// variables, else the only one in clouds.yaml. With no region it takes the cloud's default.
func Load(env Env, cloud, region string) (Cloud, error) {
	found, err := env.find(cloud)
	if err != nil {
		return Cloud{}, err
	}
	out := Cloud{Name: found.name, InFile: found.at != ""}
	out.Endpoint.Region, err = found.selectRegion(region)
	if err != nil {
		return Cloud{}, err
	}
	out.Endpoint.Availability, err = found.availability()
	if err != nil {
		return Cloud{}, err
	}
	out.Auth, err = found.auth(out.Endpoint.Region)
	if err != nil {
		return Cloud{}, err
	}
	out.TLS, out.CACert, err = found.tls(env)
	if err != nil {
		return Cloud{}, err
	}
	return out, nil
}

// entry is a cloud with all its layers merged.
type entry struct {
	layer
	name string
	at   string // file:line; empty for the cloud made of variables
}

func (e Env) find(name string) (entry, error) {
	open, secure, err := e.entries()
	if err != nil {
		return entry{}, err
	}
	names := slices.Concat(slices.Collect(maps.Keys(open.keys)), slices.Collect(maps.Keys(secure.keys)))
	slices.Sort(names)
	names = slices.Compact(names)

	variables := e.variables()
	fromVariables := cmp.Or(e.getenv("OS_CLOUD_NAME"), "envvars")
	hasVariables := variables.text("auth_url") != ""
	name = cmp.Or(name, e.getenv("OS_CLOUD"))
	switch {
	case hasVariables && name == fromVariables && slices.Contains(names, name):
		return entry{}, fmt.Errorf("both %s and the OS_* variables define the cloud %q; unset OS_AUTH_URL or rename the entry", cmp.Or(open.file, secure.file), name)
	case hasVariables && (name == "" || name == fromVariables):
		return entry{layer: layer{settings: variables}, name: fromVariables}, nil
	case name == "" && len(names) == 1:
		name = names[0]
	case !slices.Contains(names, name):
		return entry{}, e.noSuchCloud(name, cmp.Or(open.file, secure.file), names)
	}

	found, err := e.merge(name, open, secure)
	if err != nil {
		return entry{}, err
	}
	// One run can reach several clouds, so the variables count only for the one that they select.
	if name == e.getenv("OS_CLOUD") {
		if region, ok := variables["region_name"]; ok {
			found.settings["region_name"] = region
		}
		found.settings["password"] = cmp.Or(found.settings["password"], variables["password"])
	}
	return found, nil
}

// merge lays secure.yaml over clouds.yaml, and both over the profile that they name.
func (e Env) merge(name string, open, secure section) (entry, error) {
	own := layer{settings: settings{}}
	found := entry{name: name, layer: layer{settings: settings{}}}
	for _, file := range []section{open, secure} {
		l, err := file.layer(name)
		if err != nil {
			return entry{}, err
		}
		own.overlay(l)
		if n := file.keys[name]; n != nil {
			found.at = cmp.Or(found.at, file.at(n))
		}
	}
	if profile, ok := own.settings["profile"]; ok {
		public, err := e.read("clouds-public", "", "public_clouds")
		if err != nil {
			return entry{}, err
		}
		if public.keys[profile.text] == nil && own.settings.text("auth_url") == "" {
			return entry{}, fmt.Errorf("%s: no clouds-public.yaml defines the profile %q, and planctl has no built-in profiles; give the cloud its auth_url", profile.at, profile.text)
		}
		l, err := public.layer(profile.text)
		if err != nil {
			return entry{}, err
		}
		found.overlay(l)
	}
	found.overlay(own)
	return found, nil
}

func (e Env) noSuchCloud(name, file string, names []string) error {
	problem := fmt.Sprintf("no cloud %q", name)
	if name == "" {
		problem = "no cloud is named by the site, OS_CLOUD or OS_AUTH_URL"
	}
	switch {
	case len(names) > 0:
		return fmt.Errorf("%s: %s; the clouds there are %s", file, problem, strings.Join(names, ", "))
	case file != "":
		return fmt.Errorf(`%s: %s; the file has no entries under a top-level "clouds:"`, file, problem)
	case len(e.dirs) > 0:
		return fmt.Errorf("%s: found no clouds.yaml in %s; put one there or set OS_CLIENT_CONFIG_FILE", problem, strings.Join(e.dirs, ", "))
	}
	return fmt.Errorf("%s: no clouds.yaml was given", problem)
}

// selectRegion chooses the region and applies the settings that differ there.
func (c entry) selectRegion(name string) (string, error) {
	name = cmp.Or(name, c.settings.text("region_name"))
	if len(c.regions) == 0 {
		return name, nil
	}
	var names []string
	for _, r := range c.regions {
		if name == "" || name == r.name {
			maps.Copy(c.settings, r.values)
			return r.name, nil
		}
		names = append(names, r.name)
	}
	return "", fmt.Errorf("%s: cloud %q has no region %q; its regions are %s", c.at, c.name, name, strings.Join(names, ", "))
}

func (c entry) availability() (gophercloud.Availability, error) {
	written := cmp.Or(c.settings["endpoint_type"], c.settings["interface"])
	a := gophercloud.Availability(strings.TrimSuffix(strings.ToLower(cmp.Or(written.text, "public")), "url"))
	switch a {
	case gophercloud.AvailabilityPublic, gophercloud.AvailabilityInternal, gophercloud.AvailabilityAdmin:
		return a, nil
	}
	return "", fmt.Errorf("%s: interface must be public, internal or admin", written.at)
}

// require reports that none of the keys is set, in the words of the place where it is missing.
func (c entry) require(keys ...string) error {
	if slices.ContainsFunc(keys, func(key string) bool { return c.settings.text(key) != "" }) {
		return nil
	}
	if c.at == "" {
		return fmt.Errorf("OS_AUTH_URL is set, but not OS_%s; export it, or name a cloud of clouds.yaml", strings.ReplaceAll(strings.ToUpper(strings.Join(keys, " ")), " ", " or OS_"))
	}
	return fmt.Errorf(`%s: cloud %q has no %s; add it under "auth:", here or in secure.yaml`, c.at, c.name, strings.Join(keys, " or "))
}
