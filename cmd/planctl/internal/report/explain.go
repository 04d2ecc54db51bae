package report

import (
	"encoding/json"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// An Explanation is a Rendering that also says where each value comes from.
type Explanation struct {
	Fleet    string             `json:"fleet"`
	Clusters []explainedCluster `json:"clusters"`
}

type explainedCluster struct {
	renderedCluster
	Values []explainedValue `json:"values"`
}

// An explainedValue has no Value if that may hold a secret.
type explainedValue struct {
	Field string          `json:"field"`
	Value json.RawMessage `json:"value,omitempty"`
	From  load.Origin     `json:"from"`
	Name  string          `json:"name,omitempty"`
	File  string          `json:"file,omitempty"`
	Line  int             `json:"line,omitempty"`
}

// Explain adds to each cluster its values, which are given by its name.
func (r Rendering) Explain(values map[string][]load.Value) Explanation {
	return Explanation{r.Fleet, each(r.Clusters, func(c renderedCluster) explainedCluster {
		return explainedCluster{c, each(values[c.Name], func(v load.Value) explainedValue {
			return explainedValue{v.Field, json.RawMessage(v.JSON), v.From, v.Name, v.Position.File, v.Position.Line}
		})}
	})}
}

// Text shows a table of values below each cluster's nodes.
func (e Explanation) Text(colour bool) string {
	p := printer{colour: colour}
	for i, cluster := range e.Clusters {
		if i > 0 {
			p.blank()
		}
		p.WriteString(Rendering{Clusters: []renderedCluster{cluster.renderedCluster}}.Text(colour))
		p.blank()
		p.table(append([][]string{{"FIELD", "VALUE", "FROM"}}, each(cluster.Values, explainedValue.row)...))
	}
	return p.String()
}

// widestValue keeps one SSH key from pushing every row's origin off the screen.
const widestValue = 40

func (v explainedValue) row() []string {
	value := []rune(string(v.Value))
	if len(value) == 0 {
		value = []rune("(not shown)")
	} else if len(value) > widestValue {
		value = []rune(string(value[:widestValue/2-2]) + "..." + string(value[len(value)-widestValue/2+1:]))
	}
	from := schema.Position{File: v.File, Line: v.Line}.String()
	switch v.From {
	case load.FromDefault:
		from = "planctl's default"
	case load.FromTemplate, load.FromClass:
		from += " (" + string(v.From) + " " + v.Name + ")"
	case load.FromPlan:
	}
	return []string{v.Field, string(value), from}
}
