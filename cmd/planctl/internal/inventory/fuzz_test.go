package inventory

import (
	"net/netip"
	"regexp"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func FuzzParseQuery(f *testing.F) {
	f.Add("port=9100&address=ipv6&site=east")
	f.Add("port=-1&%zz")
	hosts := hostsOf(newWorld().live())
	f.Fuzz(func(t *testing.T, text string) {
		query, err := ParseQuery(text)
		if err != nil {
			return
		}
		groups := Targets(hosts, query)
		if len(groups) != len(hosts) {
			t.Fatalf("%d hosts give %d targets", len(hosts), len(groups))
		}
		if target, err := netip.ParseAddrPort(groups[0].Targets[0]); err != nil || target.Port() == 0 {
			t.Errorf("the target is %s", groups[0].Targets)
		}
	})
}

func FuzzLabelInAnInventory(f *testing.F) {
	f.Add("team", "web")
	f.Add("<<", "a: b\n- {{ c }} \"é\"\r\n")
	f.Add("on", "")
	groupName := regexp.MustCompile(`^[a-z]+_\w*$`)
	f.Fuzz(func(t *testing.T, key, value string) {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return // Neither CUE nor JSON gives such a text.
		}
		w := newWorld()
		w.Fleet.Clusters[0].Labels = map[string]string{key: value}
		inventory, _, err := Ansible(w.live(), false)
		check(t, err)
		var read map[string]group
		check(t, yaml.Unmarshal([]byte(inventory), &read))
		if got, found := read["all"].Hosts["far-worker-0"].Labels[text(key)]; !found || string(got) != value {
			t.Errorf("the label reads %q in\n%s", got, inventory)
		}
		for name := range read["all"].Children {
			if !groupName.MatchString(name) {
				t.Errorf("a group is named %q", name)
			}
		}
	})
}
