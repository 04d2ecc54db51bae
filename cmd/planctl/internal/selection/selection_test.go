package selection

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/schema"
)

var candidates = []Candidate{
	{Name: "dev", Stage: "early", Labels: map[string]string{"env": "dev"}, Planned: true},
	{Name: "eu", Stage: "late", Labels: map[string]string{"env": "prod", "region": "eu"}, Planned: true},
	{Name: "orphan"},
	{Name: "plain", Stage: "late", Planned: true},
	{Name: "us", Stage: "late", Labels: map[string]string{"env": "prod", "region": "us", "stage": "own"}, Planned: true},
}

func TestResolve(t *testing.T) {
	for _, c := range []struct{ selectors, names, want string }{
		{"env=prod", "", "[eu us]"},
		{" env == prod , region != eu ", "", "[us]"},
		{"env=prod;region!=eu", "", "[us]"},
		{"env in (dev, prod);region notin (us)", "", "[dev eu]"},
		{"region", "", "[eu us]"},
		{"!region", "", "[dev plain]"},
		{"!frozen", "", "[dev eu plain us]"},
		{"frozen!=true", "", "[dev eu plain us]"},
		{"stage=late", "", "[eu plain]"},
		{"stage!=late", "", "[dev us]"},
		{"env=prod", "us", "[us]"},
		{"env=prod", "us dev", "cluster dev has no valid plan that matches"},
		{"!region", "orphan", "cluster orphan has no valid plan that matches"},
		{"env=Prod", "", "no cluster with a valid plan matches"},
		{"env=", "", "no cluster with a valid plan matches"},
		{"env=dev;env=prod", "", "no cluster with a valid plan matches"},
		{"evn!=prod", "", `none has the label "evn"; did you mean "env"?`},
		{"Env notin (prod)", "", `did you mean "env"?`},
		{"env!=", "", "env lacks the value"},
		{"env notin ()", "", "env lacks the value"},
		{"", "", "write KEY=VALUE"},
		{"env=prod; ", "", "write KEY=VALUE"},
		{"env=prod,", "", "write KEY=VALUE"},
		{"env:prod", "", "write KEY=VALUE"},
	} {
		s := Selection{Names: strings.Fields(c.names)}
		var names []string
		var err error
		for text := range strings.SplitSeq(c.selectors, ";") {
			if err == nil {
				err = s.Selector.Set(text)
			}
		}
		if err == nil {
			names, err = s.Resolve(candidates)
		}
		got := fmt.Sprint(names)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q with %q: got %s, want %s", c.selectors, c.names, got, c.want)
		}
	}
}

func TestFollow(t *testing.T) {
	var s Selection
	if err := s.Selector.Set("env!=prod"); err != nil {
		t.Fatal(err)
	}
	in := func(name, env string) *schema.Cluster {
		return &schema.Cluster{Name: name, Folder: name, Labels: map[string]string{"env": env}}
	}
	var complaint error
	only := s.Follow(func(err error) { complaint = err })
	for _, step := range []struct {
		name      string
		fleet     schema.Fleet
		want      []string
		complains bool
	}{
		{"at first", schema.Fleet{Clusters: []*schema.Cluster{in("a", "dev"), in("b", "prod"), in("c", "dev")}}, []string{"a", "c"}, false},
		{"two folders break", schema.Fleet{Clusters: []*schema.Cluster{in("c", "dev")}, Invalid: []string{"a", "b"}}, []string{"a", "c"}, false},
		{"one plan goes meanwhile", schema.Fleet{Invalid: []string{"a", "b"}}, []string{"a"}, true},
		{"the labels are swapped", schema.Fleet{Clusters: []*schema.Cluster{in("a", "prod"), in("b", "dev")}}, []string{"b"}, false},
		{"none matches", schema.Fleet{Clusters: []*schema.Cluster{in("a", "prod")}}, nil, true},
	} {
		complaint, step.fleet.Scope = nil, "."
		if got := slices.Sorted(slices.Values(only(&step.fleet))); !slices.Equal(got, step.want) || (complaint != nil) != step.complains {
			t.Errorf("%s: got %v, %v; want %v", step.name, got, complaint, step.want)
		}
	}
}

// FuzzSelector demands that no selector stands for the whole fleet, and that the printed one means the same.
func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"env=prod,region!=eu", "!a, b", "env in (dev,)", "env=", "n>1", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var given, printed Selection
		if given.Selector.Set(text) != nil {
			return
		}
		names, err := given.Resolve(candidates)
		if err == nil && len(names) == 0 || slices.Contains(names, "orphan") {
			t.Errorf("%q gave %v", text, names)
		}
		if err := printed.Selector.Set(given.Selector.String()); err != nil {
			t.Fatalf("%q is printed as %q: %v", text, &given.Selector, err)
		}
		if again, _ := printed.Resolve(candidates); !slices.Equal(names, again) {
			t.Errorf("%q gave %v, and %q gave %v", text, names, &given.Selector, again)
		}
	})
}
