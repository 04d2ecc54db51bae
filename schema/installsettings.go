package schema

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// InstallSettings returns a hash of each field of the block that only the installer reads, by its name. It leaves
// out one whose files cannot all be read. The hashes cover secrets, so they are never shown.
func (o *OpenShift) InstallSettings() map[string]string {
	hashes := map[string]string{}
	add := func(field string, files []*File, stated ...string) {
		for _, file := range slices.DeleteFunc(files, func(file *File) bool { return file == nil }) {
			content, err := file.Bytes()
			if err != nil {
				return
			}
			// How a file was saved is no change.
			stated = append(stated, strings.Join(strings.Fields(strings.TrimPrefix(string(content), "\ufeff")), " "))
		}
		slices.Sort(stated)
		hashes[field] = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", stated)))
	}
	add("pullSecret", []*File{o.PullSecret})
	add("trustBundle", []*File{o.TrustBundle})
	add("extraFiles", slices.Clone(o.ExtraFiles))
	extra, _ := json.Marshal(o.Extra) // It has come from CUE as data.
	add("extra", nil, string(extra))

	var passwords, objects []*File
	var bmcs []string
	for _, bmc := range o.Fencing {
		passwords, bmcs = append(passwords, bmc.Password), append(bmcs, fmt.Sprint(bmc.Address, " ", bmc.Username, " ", bmc.Insecure))
	}
	add("fencing", passwords, bmcs...)
	for _, manifest := range o.Manifests {
		if manifest.Unavailable != "" {
			return hashes
		}
		for _, object := range manifest.Objects {
			objects = append(objects, object.Content)
		}
	}
	add("manifests", objects)
	return hashes
}
