package boot

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/schema"
)

// bootstrapStandIn is too large to be inline, like the config that OpenShift's installer will write, so that
// what a site needs for that is checked before it runs. It is no larger, as each pass parses it.
var bootstrapStandIn = sync.OnceValue(func() *schema.File {
	text := `{"ignition": {"version": "3.2.0"}, "passwd": {"users": [{"name": "stand-in", "gecos": "%s"}]}}`
	return schema.NewFile(schema.AssetBootstrap, fmt.Appendf(nil, text, strings.Repeat("x", schema.MaxInlineIgnition)))
})

// ignitionEncoder writes a config in the spec version of its base, or else in 3.2.0.
type ignitionEncoder struct{}

func (ignitionEncoder) encode(c Config) ([]byte, error) {
	_, encoded, err := buildIgnition(c)
	return encoded, err
}

func (ignitionEncoder) check(c Config, now time.Time) Status {
	config, encoded, err := buildIgnition(c)
	if err != nil {
		return Status{Fault: err.Error()}
	}
	status := Status{Size: len(encoded)}
	if end := config.FirstExpiry(); !end.At.IsZero() && end.At.Before(now) {
		status.Blocked = fmt.Sprintf("%s has a certificate that expired on %s, in %s; generate it again",
			ignitionName(c), end.At.UTC().Format("2006-01-02 15:04 MST"), end.Where)
	}
	return status
}

func (ignitionEncoder) pointer(c Config, target []byte, at Remote) ([]byte, error) {
	config, err := ignition.Pointer(target, ignition.Remote(at))
	if err != nil {
		return nil, err
	}
	if err := addToIgnition(config, c); err != nil {
		return nil, err
	}
	return config.Bytes()
}

func buildIgnition(c Config) (*ignition.Config, []byte, error) {
	config, err := parseIgnition(c.base)
	if err != nil {
		return nil, nil, err
	}
	skipIdleProvisioning(config)
	if err := addToIgnition(config, c); err != nil {
		return nil, nil, err
	}
	encoded, err := config.Bytes()
	if err != nil {
		return nil, nil, fmt.Errorf("%s, with the plan's files and units, %w", ignitionName(c), err)
	}
	return config, encoded, nil
}

func parseIgnition(base *schema.File) (*ignition.Config, error) {
	if base == nil {
		return ignition.New(), nil
	}
	text, err := base.Bytes()
	if err != nil {
		return nil, err
	}
	config, err := ignition.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", base, err)
	}
	return config, nil
}

func addToIgnition(config *ignition.Config, c Config) error {
	config.SetFile(ignition.HostNameFile, 0o644, []byte(c.hostName+"\n"))
	for _, key := range c.sshKeys {
		config.AddSSHKey(key)
	}
	return schema.AddToConfig(config, c.files, c.units)
}

func ignitionName(c Config) string {
	if c.base == nil {
		return "the Ignition config"
	}
	return "the Ignition config from " + c.base.Name
}
