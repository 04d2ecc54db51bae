package ignition

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	butane "github.com/coreos/ignition/v2/butane/config"
	"github.com/coreos/ignition/v2/butane/config/common"
)

var (
	yamlLine  = regexp.MustCompile(`line (\d+):`)
	unusedKey = regexp.MustCompile(`^[Uu]nused key ([A-Za-z_]{1,30})$`)
)

// translate turns Butane into Ignition. It also returns the first key that Butane does not know, if there is one.
func translate(data []byte) (config []byte, unknownKey string, err error) {
	// Without FilesDir, Butane reads no file. What gzip writes changes between releases of Go, and would change the hash.
	options := common.TranslateBytesOptions{Raw: true, TranslateOptions: common.TranslateOptions{NoResourceAutoCompression: true}}
	config, report, err := butane.TranslateBytes(data, options)
	for _, entry := range report.Entries {
		if match := unusedKey.FindStringSubmatch(entry.Message); match != nil && unknownKey == "" {
			unknownKey = match[1]
		}
		if !entry.Kind.IsFatal() {
			continue
		}
		at := strings.TrimPrefix(strings.TrimPrefix(entry.Context.String(), "$"), ".")
		if start := entry.Marker.StartP; start != nil && at != "" {
			at += fmt.Sprintf(", on line %d", start.Line)
		}
		if entry.Message == common.ErrNoFilesDir.Error() {
			return nil, "", fmt.Errorf("names a local file at %s; planctl reads none for Butane, so write it inline, or use the plan's files or units", at)
		}
		return nil, "", invalid(at, entry.Message)
	}
	return config, unknownKey, explainButane(data, err)
}

// explainButane words a fault that has no place in the report. The cause may quote the config.
func explainButane(data []byte, err error) error {
	_, unreadable := errors.AsType[common.ErrUnmarshal](err)
	_, unknown := errors.AsType[common.ErrUnknownVersion](err)
	switch {
	case err == nil:
		return nil
	case strings.HasPrefix(string(data), "#cloud-config") || strings.HasPrefix(string(data), "#!"):
		return errors.New("is for cloud-init; name it in cloudInit")
	case !strings.Contains(string(data), "variant") || errors.Is(err, common.ErrNoVariant):
		return errors.New(`is neither Ignition's JSON nor Butane, which has a line such as "variant: fcos"`)
	case unknown || errors.Is(err, common.ErrInvalidVersion) || errors.Is(err, common.ErrRhcosVariantUnsupported):
		return errors.New(`has no variant and version that Butane knows; write such as "variant: fcos" and "version: 1.6.0"`)
	}
	if line := yamlLine.FindStringSubmatch(err.Error()); line != nil && (unreadable || strings.HasPrefix(err.Error(), "yaml:")) {
		return fmt.Errorf("is not valid Butane near line %s: check the indentation, and the type of the value", line[1])
	}
	return errors.New("is not valid Butane; butane --check tells why")
}
