package importer

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing/fstest"
)

var (
	//go:embed scaffold/fleet.cue
	fleetPlan string
	//go:embed scaffold/example.cue
	clusterPlan string
	//go:embed scaffold/templated.cue
	templatedPlan string
	//go:embed scaffold/kubernetes.cue
	kubernetesPlan string
)

// KubernetesTemplate is the built-in template whose cluster needs an age key and real machines.
const KubernetesTemplate = "kubernetes"

// The cueModule makes the folder a root of its own, even inside another Git repository.
const cueModule = "module: \"planctl.example/plans\"\nlanguage: version: \"v0.12.0\"\n"

// Scaffold fills dir, which need not exist, and returns the name of the new fleet. It
// overwrites nothing, and refuses a folder that already has plans. The cluster is
// built from the named template, if there is one.
func Scaffold(dir, template string) (fleet string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name()); name == "cue.mod" || name == "clusters" || strings.HasSuffix(name, ".cue") {
			return "", fmt.Errorf("%s exists, and init overwrites nothing: name a new folder", filepath.Join(dir, entry.Name()))
		}
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	fleet = fleetName(filepath.Base(absolute))
	return fleet, os.CopyFS(dir, fstest.MapFS{
		"cue.mod/module.cue":           {Data: []byte(cueModule)},
		"fleet.cue":                    {Data: []byte(strings.Replace(fleetPlan, "FLEET", fleet, 1))},
		"clusters/example/cluster.cue": {Data: []byte(clusterFrom(template))},
	})
}

func clusterFrom(template string) string {
	kind := "external"
	switch template {
	case "":
		return clusterPlan
	case KubernetesTemplate:
		return kubernetesPlan
	case "ha":
		kind = "octavia" // Its own default.
	}
	return strings.NewReplacer("TEMPLATE", template, "KIND", kind).Replace(templatedPlan)
}

var fleetStem = regexp.MustCompile(`[a-z][a-z0-9]{0,15}`)

// fleetName has a random end, since two repositories with one name in one project would
// each take the other's clusters for orphans.
func fleetName(folder string) string {
	stem := fleetStem.FindString(strings.ToLower(folder))
	if stem == "" {
		stem = "fleet"
	}
	return stem + "-" + strings.ToLower(rand.Text()[:6])
}
