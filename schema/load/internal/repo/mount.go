package repo

import (
	"cmp"
	"path"
	"strings"
)

// Mount shows another repository as a folder of the root, and returns that folder. Reads of
// it are not noted, so its content must follow from what else the view has read.
func (v *View) Mount(name string, other *Snapshot) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.mounts == nil {
		v.mounts = map[string]*View{}
	}
	v.mounts["@"+name] = other.View()
	return "@" + name
}

// mounted returns the mount that holds a path, or nil, and the path inside it.
func (v *View) mounted(name string) (*View, string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	top, rest, _ := strings.Cut(name, "/")
	return v.mounts[top], cmp.Or(rest, ".")
}

// ModuleOf returns the root of the CUE module that a folder is in.
func (v *View) ModuleOf(folder string) string {
	for ; folder != "."; folder = path.Dir(folder) {
		// The root of a mount has a module, its own or the supplied one.
		if v.ask(opStat, path.Join(folder, "cue.mod")).err == nil {
			break
		}
	}
	return folder
}
