package preview

import (
	"slices"
	"strings"
	"testing"
)

func TestChangesOfBackups(t *testing.T) {
	load := func(backup, key string) Side {
		return side(t, "", "plan.cue", shared+"cluster: edge: {etcd: {}, "+backup+"}", "keys", "aws_access_key_id = me\naws_secret_access_key = "+key)
	}
	none, folder := load("", "a"), load(`backup: to: "/srv/backups"`, "a")
	const inBucket = `backup: {to: "s3://vault/acme", endpoint: "https://s3.example.com", credentials: "keys", pathStyle: false, every: "1h", keep: 5}`
	bucket, rotated := load(inBucket, "hunter2"), load(inBucket, "hunter3")
	for name, c := range map[string]struct {
		base, head Side
		want       []string
	}{
		"added":    {none, bucket, []string{"backup is added, to s3://vault/acme"}},
		"removed":  {folder, none, []string{"backup is removed"}},
		"new keys": {bucket, rotated, []string{"backup.credentials changes"}},
		"moved": {folder, bucket, []string{
			"backup.to /srv/backups -> s3://vault/acme", "backup.endpoint (none) -> https://s3.example.com", "backup.every 6h0m0s -> 1h0m0s",
			"backup.keep 28 -> 5", "backup.pathStyle (none) -> false", "backup.credentials is added",
		}},
	} {
		if got := strings.Split(outcome(c.base, c.head), "; "); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
