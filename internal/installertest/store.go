package installertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/rand"
)

const stateFile = ".openshift_install_state.json"

// files are contents by their paths.
type files map[string][]byte

// A state is what one step leaves to the next in the hidden file, secrets included.
type state struct {
	InstallConfig                string
	InfraID, ClusterID, Password string
	RootCA                       keyPair
	// Manifests are the files of each asset, by its name.
	Manifests map[string]files
	// Output is that of ignition-configs, which a second run writes again.
	Output files

	config *config
}

// load returns the state of the folder. An install-config.yaml is consumed, and outdates all else.
func (r *invocation) load(target string) (*state, error) {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return nil, fmt.Errorf("failed to create base directory for logs: %w", err)
	}
	r.log.file = filepath.Join(r.dir, logFile)
	r.log.printf("debug", "OpenShift Installer %s", r.release.version)
	r.log.printf("debug", "Fetching %s...", target)
	s := new(state)
	text, err := os.ReadFile(filepath.Join(r.dir, configFile))
	fresh := err == nil
	if !fresh {
		saved, err := os.ReadFile(filepath.Join(r.dir, stateFile))
		if err != nil {
			// It would ask for the settings, and has no terminal.
			return nil, fmt.Errorf(`failed to fetch %s: failed to fetch dependency of "Install Config": failed UserInput: EOF`, target)
		}
		if err := json.Unmarshal(saved, s); err != nil {
			return nil, fmt.Errorf("failed to create asset store: failed to unmarshal state file: %w", err)
		}
		text = []byte(s.InstallConfig)
	}
	s.InstallConfig = string(text)
	s.config, err = readConfig(text, r.release)
	if err == nil && fresh {
		err = r.generate(s)
	}
	if err != nil {
		return nil, fmt.Errorf(`failed to fetch %s: failed to load asset "Install Config": %w`, target, err)
	}
	if fresh {
		return s, r.consume("Install Config", configFile)
	}
	return s, r.loadManifests(s)
}

func (r *invocation) generate(s *state) (err error) {
	name := strings.ReplaceAll(s.config.Metadata.Name, ".", "-")
	s.InfraID = strings.TrimRight(name[:min(len(name), 21)], "-") + "-" + rand.String(5)
	s.ClusterID, s.Password, s.RootCA = uuid.NewString(), newPassword(), newSigner("root-ca", tenYears)
	s.Manifests, err = r.manifests(s)
	return err
}

// loadManifests takes each asset from the folder if its key file is there. So a deleted Machine stays
// deleted, unless its role's user data went too. Subfolders and other kinds of file are passed over.
func (r *invocation) loadManifests(s *state) error {
	found := map[string]files{}
	for _, pattern := range []string{"*.yaml", "*.yml", "*.json"} {
		for _, folder := range []string{"manifests", "openshift", "cluster-api", "cluster-api/machines"} {
			names, _ := fs.Glob(os.DirFS(r.dir), path.Join(folder, pattern))
			for _, name := range names {
				text, err := os.ReadFile(filepath.Join(r.dir, name))
				if err != nil {
					return fmt.Errorf("failed to load %s files: %w", pattern, err)
				}
				asset := assetOf(name)
				if found[asset] == nil {
					found[asset] = files{}
				}
				found[asset][name] = text
			}
		}
	}
	for asset, onDisk := range found {
		if key, has := keyFiles[asset]; !has || onDisk[key] != nil {
			s.Manifests[asset] = onDisk
		}
	}
	return nil
}

// consume removes files, and the folders that this leaves empty.
func (r *invocation) consume(asset string, names ...string) error {
	logged := false
	for _, name := range names {
		err := os.Remove(filepath.Join(r.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return fmt.Errorf("failed to purge asset: %w", err)
		}
		if !logged {
			r.log.printf("info", "Consuming %s from target directory", asset)
			logged = true
		}
		for folder := path.Dir(name); folder != "." && os.Remove(filepath.Join(r.dir, folder)) == nil; {
			folder = path.Dir(folder)
		}
	}
	return nil
}

// persist writes the state and a step's output.
func (r *invocation) persist(s *state, output files) error {
	saved, err := json.MarshalIndent(s, "", "    ")
	if err != nil {
		return err
	}
	output = maps.Clone(output)
	output[stateFile] = saved
	for name, text := range output {
		name = filepath.Join(r.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, text, 0o640)); err != nil {
			return fmt.Errorf("failed to write asset to disk: %w", err)
		}
	}
	return nil
}

func (s *state) allManifests() files {
	all := files{}
	for _, asset := range s.Manifests {
		maps.Copy(all, asset)
	}
	return all
}

func (r *invocation) createManifests() error {
	s, err := r.load("Master Machines")
	if err != nil {
		return err
	}
	if err := r.persist(s, s.allManifests()); err != nil {
		return err
	}
	r.log.printf("info", "Manifests created in: %s and %s", filepath.Join(r.dir, "manifests"), filepath.Join(r.dir, "openshift"))
	return nil
}

func (r *invocation) createIgnitionConfigs() error {
	s, err := r.load("Kubeconfig Admin Client")
	if err != nil {
		return err
	}
	if s.Output == nil {
		s.Output = s.ignitionConfigs(r.release)
	}
	for _, asset := range slices.Sorted(maps.Keys(s.Manifests)) {
		if err := r.consume(asset, slices.Collect(maps.Keys(s.Manifests[asset]))...); err != nil {
			return err
		}
	}
	if err := r.persist(s, s.Output); err != nil {
		return err
	}
	r.log.printf("info", "Ignition-Configs created in: %s and %s", r.dir, filepath.Join(r.dir, "auth"))
	return r.program.keep(r.dir, s.InfraID)
}
