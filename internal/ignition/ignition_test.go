package ignition

import (
	"slices"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"
)

func TestRender(t *testing.T) {
	const key = `ssh-ed25519 AAAA "a" <b> \c`
	data, err := Node{HostName: "edge-worker-0", SSHKeys: []string{key, key}}.Render()
	if err != nil {
		t.Fatal(err)
	}
	config, report, err := v3_2.Parse(data)
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("Ignition rejects %s: %v %v", data, err, report)
	}
	file := config.Storage.Files[0]
	contents, err := dataurl.DecodeString(*file.Contents.Source)
	if err != nil || file.Path != "/etc/hostname" || string(contents.Data) != "edge-worker-0\n" || *file.Mode != 0o644 {
		t.Errorf("the host name is not set in %s: %v", data, err)
	}
	if user := config.Passwd.Users[0]; user.Name != "core" || !slices.Equal(user.SSHAuthorizedKeys, []types.SSHAuthorizedKey{key}) {
		t.Errorf("the user is %+v", user)
	}
}
