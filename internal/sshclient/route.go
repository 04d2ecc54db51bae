package sshclient

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planctl/planctl/internal/sshclient/internal/sshconfig"
)

// systemConfig is a variable for the tests.
var systemConfig = "/etc/ssh/ssh_config"

// A route is a login with all that the config files add to it.
type route struct {
	user, network, address string
	// jumps are the hosts to go through, the nearest first.
	jumps      []Login
	algorithms ssh.Config
	identity   identity
	trust      trust
	// config keeps what was ignored on the way.
	config *sshconfig.Host
}

// HostName returns the host that ssh's config files give for an alias, or else the alias.
func HostName(alias string) (string, error) {
	host, err := sshconfig.Read(sshconfig.Target{Alias: strings.Trim(alias, "[]")}, systemConfig)
	if err != nil {
		return "", err
	}
	return host.Name(), nil
}

func (l Login) route(jumps []Login) (route, error) {
	target := sshconfig.Target{Alias: strings.Trim(l.Host, "[]"), User: l.User}
	if name, port, err := net.SplitHostPort(l.Host); err == nil {
		target.Alias, target.Port = name, port
	}
	host, err := sshconfig.Read(target, systemConfig)
	if err != nil {
		return route{}, err
	}
	host.User = cmp.Or(host.RemoteUser(), l.DefaultUser, sshconfig.LocalUser())
	if host.User == "" {
		return route{}, errors.New("the local user has no name, so name one to log in as")
	}
	port, err := net.LookupPort("tcp", host.RemotePort())
	if err != nil && target.Port == "" {
		return route{}, host.Get("port").Errorf("must be a number up to 65535")
	}
	if err != nil {
		return route{}, err
	}
	host.Port = strconv.Itoa(port)
	if len(jumps) == 0 {
		if jumps, err = jumpsOf(host); err != nil {
			return route{}, err
		}
	}
	r := route{
		user: host.User, network: "tcp", address: net.JoinHostPort(host.Name(), host.Port), jumps: jumps,
		algorithms: algorithmsOf(host), identity: identityOf(host, l.KeyFile), config: host,
	}
	if r.trust, err = trustOf(host, net.JoinHostPort(target.Alias, cmp.Or(target.Port, "22")), l.KnownHostsFile); err != nil {
		return route{}, err
	}
	if family := host.Get("addressfamily"); family.Is("inet") {
		r.network = "tcp4"
	} else if family.Is("inet6") {
		r.network = "tcp6"
	}
	ignoreUnsupported(host)
	return r, nil
}

func jumpsOf(host *sshconfig.Host) (jumps []Login, err error) {
	s := host.Get("proxy")
	if s.Keyword == "" || s.Is("none") {
		return nil, nil
	}
	if strings.EqualFold(s.Keyword, "ProxyCommand") {
		host.Ignore(unsupported(s, host.Alias))
		return nil, nil
	}
	list, err := host.Path(s, s.Value())
	if err != nil {
		return nil, err
	}
	for hop := range strings.SplitSeq(list, ",") {
		hop = strings.TrimPrefix(hop, "ssh://")
		at := strings.LastIndex(hop, "@")
		if at == len(hop)-1 {
			return nil, s.Errorf("must be a list of [user@]host[:port], with commas and no spaces")
		}
		jumps = append(jumps, Login{User: hop[:max(at, 0)], Host: hop[at+1:]})
	}
	return jumps, nil
}

func algorithmsOf(host *sshconfig.Host) (config ssh.Config) {
	supported, insecure := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	config.SetDefaults()
	config.Ciphers = choose(host, host.Get("ciphers"), config.Ciphers, supported.Ciphers, insecure.Ciphers)
	config.MACs = choose(host, host.Get("macs"), config.MACs, supported.MACs, insecure.MACs)
	config.KeyExchanges = choose(host, host.Get("kexalgorithms"), config.KeyExchanges, supported.KeyExchanges, insecure.KeyExchanges)
	return config
}

// choose applies a list of algorithms, which replaces the defaults unless it starts with +, - or ^.
func choose(host *sshconfig.Host, s sshconfig.Setting, defaults []string, others ...[]string) (chosen []string) {
	if s.Value() == "" {
		return defaults
	}
	patterns := strings.Split(strings.TrimLeft(s.Value(), "+-^"), ",")
	var named []string
	for _, pattern := range patterns {
		for _, name := range slices.Concat(defaults, slices.Concat(others...)) {
			if sshconfig.Matches(name, []string{pattern}) {
				named = append(named, name)
			}
		}
	}
	switch s.Value()[0] {
	case '+':
		named = slices.Concat(defaults, named)
	case '^':
		named = slices.Concat(named, defaults)
	case '-':
		named = slices.DeleteFunc(slices.Clone(defaults), func(name string) bool { return sshconfig.Matches(name, patterns) })
	}
	for _, name := range named {
		if !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	if len(chosen) == 0 {
		host.Ignore(s.Errorf("leaves none that planctl can use; add one of %s", strings.Join(defaults, ", ")))
		return defaults
	}
	return chosen
}

// paths expands the arguments of some settings, but for "none" and those that it cannot.
func paths(host *sshconfig.Host, settings ...sshconfig.Setting) (files []string) {
	for _, s := range settings {
		for _, arg := range s.Args {
			if file, err := host.Path(s, arg); err != nil {
				host.Ignore(err)
			} else if !strings.EqualFold(arg, "none") {
				files = append(files, file)
			}
		}
	}
	return files
}
