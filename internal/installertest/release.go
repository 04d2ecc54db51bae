package installertest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// A release is what one binary pins.
type release struct {
	version      string
	major, minor int
}

func parseRelease(version string) (release, error) {
	r := release{version: version}
	_, err := fmt.Sscanf(version, "%d.%d.", &r.major, &r.minor)
	return r, err
}

func (r release) before(minor int) bool { return r.major == 4 && r.minor < minor }

func (r release) image() string {
	return fmt.Sprintf("quay.io/openshift-release-dev/ocp-release@sha256:%x", sha256.Sum256([]byte(r.version)))
}

// A BootImage is one of the invented builds of RHCOS. All versions of a minor release share theirs.
type BootImage struct {
	// Build is such as 9.6.20260122-0, or before 4.19 such as 418.94.202501221327-0.
	Build string
	// SHA256 is the hash of the qcow2 file, and PackedSHA256 that of its download.
	SHA256, PackedSHA256 string
}

// BootImageOf returns the image that the installer of a version names for an artifact, openstack or qemu, on x86_64.
func BootImageOf(version, artifact string) BootImage {
	r, _ := parseRelease(version)
	return r.bootImage(artifact, "x86_64")
}

func (r release) bootImage(artifact, architecture string) BootImage {
	build := fmt.Sprintf("9.6.20%d01%02d-0", 22+r.major, r.minor+1)
	if r.before(19) {
		build = fmt.Sprintf("4%d.94.202501221327-0", r.minor)
	}
	hash := func(suffix string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(build+artifact+architecture+suffix)))
	}
	return BootImage{Build: build, SHA256: hash(""), PackedSHA256: hash(".gz")}
}

func (r *invocation) printStream() error {
	architectures := object{}
	for _, architecture := range []string{"aarch64", "x86_64"} {
		artifacts := object{}
		for _, artifact := range []string{"openstack", "qemu"} {
			image := r.release.bootImage(artifact, architecture)
			artifacts[artifact] = object{"release": image.Build, "formats": object{"qcow2.gz": object{"disk": object{
				"location": fmt.Sprintf("https://rhcos.example.com/builds/%[1]s/%[2]s/rhcos-%[1]s-%[3]s.%[2]s.qcow2.gz", image.Build, architecture, artifact),
				"sha256":   image.PackedSHA256, "uncompressed-sha256": image.SHA256,
			}}}}
		}
		architectures[architecture] = object{"artifacts": artifacts}
	}
	out := json.NewEncoder(r.stdout)
	out.SetIndent("", "  ")
	return out.Encode(object{
		"stream":        fmt.Sprintf("rhcos-%d.%d", r.release.major, r.release.minor),
		"metadata":      object{"last-modified": "2026-01-22T00:00:00Z"},
		"architectures": architectures,
	})
}
