package ignition

import "testing"

// FuzzParse demands that a config that is written out means what it did, and takes additions.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"ignition":{"version":"3.2.0"},"passwd":{"users":[{"name":"core"}]},"storage":{"files":[{"path":"/a","contents":{"source":"data:,a"}}]}}`))
	f.Add([]byte(`{"ignition":{"version":"2.2.0"},"systemd":{"units":[{"name":"a.service","dropins":[{"name":"b.conf"}]}]}}`))
	f.Add([]byte(butaneConfig))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := Parse(data)
		if err != nil {
			return
		}
		config.UnknownKey()
		config.FirstExpiry()
		written, err := config.Bytes()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Parse(written); err != nil || again.Canonical() != config.Canonical() {
			t.Fatalf("%s is read back as something else: %v", written, err)
		}
		config.AddSSHKey("ssh-rsa A")
		config.SetDropIn("a.service", "c.conf", "[Unit]")
		config.SetFile("/b", 0o600, data)
		if !config.HasFile("/b") {
			t.Error("the file was not added")
		}
	})
}
