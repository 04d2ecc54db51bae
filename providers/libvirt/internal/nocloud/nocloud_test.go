package nocloud

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kdomanski/iso9660"
)

func TestADiskHasItsLabelAndBothFiles(t *testing.T) {
	t.Setenv("TMPDIR", "/nonexistent") // no secret is staged in a file
	for _, size := range []int{1, sectorSize - 1, sectorSize, sectorSize + 1, 1 << 20} {
		userData := strings.Repeat("u", size)
		disk, err := Disk(Metadata{InstanceID: "1234/abcd", Hostname: "1e3"}, []byte(userData))
		if err != nil || len(disk)%sectorSize != 0 {
			t.Fatalf("the disk has %d bytes: %v", len(disk), err)
		}
		want := map[string]string{"label": "CIDATA", "meta-data": `{"instance-id":"1234/abcd","local-hostname":"1e3"}`, "user-data": userData}
		if diff := cmp.Diff(want, read(t, disk)); diff != "" {
			t.Errorf("with %d bytes (-want +got):\n%s", size, diff)
		}
	}
}

// read returns an image's files, and its label as one more.
func read(t *testing.T, disk []byte) map[string]string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	opened, err := iso9660.OpenImage(bytes.NewReader(disk))
	must(err)
	label, err := opened.Label()
	must(err)
	root, err := opened.RootDir()
	must(err)
	files, err := root.GetChildren()
	must(err)
	found := map[string]string{"label": label}
	for _, f := range files {
		content, err := io.ReadAll(f.Reader())
		must(err)
		found[f.Name()] = string(content)
	}
	return found
}
