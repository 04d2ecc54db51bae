package installertest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A Program is the path of a stand-in.
type Program string

// Install puts the running binary into dir as the installer of a version. Its TestMain must call MainIfInstaller.
func Install(dir, version string) (Program, error) {
	p := Program(filepath.Join(dir, Name+"-"+version))
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(p.Kept(), 0o700); err != nil {
		return "", err
	}
	// A copy could be busy: a child that another test forks meanwhile holds it open for writing.
	if os.Link(self, string(p)) != nil {
		err = os.Symlink(self, string(p))
	}
	return p, errors.Join(err, p.mark("runs", ""))
}

// Hang makes a step never end. An empty step lifts that.
func (p Program) Hang(step string) error { return p.mark("hang", step) }

// Fail makes a step fail once it has done its work. An empty step lifts that.
func (p Program) Fail(step, message string) error { return p.mark("fail", step+"\n"+message) }

// Runs returns the --dir of each start of a step so far.
func (p Program) Runs(step string) (dirs []string) {
	for line := range strings.Lines(p.marker("runs")) {
		if dir, found := strings.CutPrefix(strings.TrimSpace(line), step+" "); found {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Kept is the folder with a copy of each run's output, by infraID.
func (p Program) Kept() string { return string(p) + ".kept" }

func (p Program) mark(kind, text string) error {
	return os.WriteFile(string(p)+"."+kind, []byte(text), 0o600)
}

func (p Program) marker(kind string) string {
	text, _ := os.ReadFile(string(p) + "." + kind)
	return string(text)
}

func (p Program) release() (release, error) {
	version := strings.TrimSpace(p.marker("version"))
	if version == "" {
		version = strings.TrimPrefix(filepath.Base(string(p)), Name+"-")
	}
	r, err := parseRelease(version)
	if err != nil {
		return r, fmt.Errorf("the stand-in has no version; name it %s-4.22.3, or write one into %s.version", Name, p)
	}
	return r, nil
}

func (p Program) begin(step, dir string) {
	if runs, err := os.OpenFile(string(p)+".runs", os.O_WRONLY|os.O_APPEND, 0); err == nil {
		dir, _ = filepath.Abs(dir)
		fmt.Fprintln(runs, step, dir)
		runs.Close()
	}
	for strings.TrimSpace(p.marker("hang")) == step {
		time.Sleep(20 * time.Millisecond)
	}
}

func (p Program) failure(step, dir string) error {
	failing, message, _ := strings.Cut(p.marker("fail"), "\n")
	if strings.TrimSpace(failing) != step {
		return nil
	}
	return errors.New(os.Expand(strings.TrimSpace(message), func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}))
}

func (p Program) keep(dir, infraID string) error {
	if _, err := os.Stat(p.Kept()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	// A test may read the folder at any time, so the copy appears whole.
	draft, kept := p.Kept()+"."+infraID, filepath.Join(p.Kept(), infraID)
	return errors.Join(os.CopyFS(draft, os.DirFS(dir)), os.RemoveAll(kept), os.Rename(draft, kept))
}
