package openshift

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func FuzzClusterVersion(f *testing.F) {
	for _, d := range []sketch{{history: underWay, conditions: troubled}, {channel: "fast-4.22", mark: "4.22.4", wish: wish4, history: reached, conditions: refuses4}} {
		seed, err := yaml.YAMLToJSON([]byte(d.String()))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var v clusterVersion
		if json.Unmarshal(data, &v) != nil {
			return
		}
		found := v.summary()
		_, found.NotOffered = v.offer("4.23.1")
		if text := fmt.Sprint(found); strings.ContainsAny(text, "\r\n\x1b") || len([]rune(text)) > 12*longestMessage {
			t.Errorf("the cluster's text has come through as %q", text)
		}
	})
}

func FuzzPointer(f *testing.F) {
	f.Add(fmt.Appendf(nil, pointerConfig, "3.5.0", `,"passwd":{}`))
	f.Add([]byte(`{"ignition": null}`))
	refusal := pointerFile("it", nil).Unavailable
	f.Fuzz(func(t *testing.T, data []byte) {
		if file := pointerFile("it", data); !file.Available() && file.Unavailable != refusal {
			t.Errorf("the refusal tells of the content: %s", file.Unavailable)
		}
	})
}
