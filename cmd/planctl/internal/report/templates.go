package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A TemplateList is the templates that some plans can use.
type TemplateList struct {
	Templates []Template `json:"templates"`
}

// A Template is what a user needs to know of one.
type Template struct {
	Name        string              `json:"name"`
	Title       string              `json:"title"`
	Description string              `json:"description"`
	Source      string              `json:"source"`
	Bases       []string            `json:"bases,omitempty"`
	Parameters  []templateParameter `json:"parameters"`
	Sets        []templateSet       `json:"sets"`
	Allowed     templateLimits      `json:"allowed"`
}

type templateParameter struct {
	Name        string            `json:"name"`
	Type        string            `json:"type"`
	Description string            `json:"description"`
	Required    bool              `json:"required"`
	Secret      bool              `json:"secret"`
	Default     json.RawMessage   `json:"default,omitempty"`
	Choices     []json.RawMessage `json:"choices"`
}

type templateSet struct {
	Name      string `json:"name"`
	Replicas  *int   `json:"replicas,omitempty"`
	Class     string `json:"class,omitempty"`
	Flavor    string `json:"flavor,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	MemoryMiB int    `json:"memoryMiB,omitempty"`
	DiskGiB   int    `json:"diskGiB,omitempty"`
}

type templateLimits struct {
	Flavors  []string    `json:"flavors"`
	Classes  []string    `json:"classes"`
	Replicas []roleLimit `json:"replicas"`
}

type roleLimit struct {
	Role schema.Role `json:"role"`
	Min  int         `json:"min"`
	Max  int         `json:"max"`
}

// ListTemplates describes each template.
func ListTemplates(templates []load.Template) TemplateList {
	return TemplateList{each(templates, ShowTemplate)}
}

// ShowTemplate describes one template.
func ShowTemplate(t load.Template) Template {
	raw := func(text string) json.RawMessage { return json.RawMessage(text) }
	return Template{
		Name: t.Name, Title: t.Title, Description: t.Description, Source: t.Source, Bases: t.Bases,
		Parameters: each(t.Parameters, func(p load.Parameter) templateParameter {
			return templateParameter{p.Name, p.Type, p.Description, p.Required, p.Secret, raw(p.Default), each(p.Choices, raw)}
		}),
		Sets: each(t.Sets, func(s load.TemplateSet) templateSet {
			set := templateSet{s.Name, &s.Replicas, s.Class, s.Flavor, s.CPUs, s.MemoryMiB, s.DiskGiB}
			if s.Replicas < 0 {
				set.Replicas = nil
			}
			return set
		}),
		Allowed: templateLimits{
			Flavors: append([]string{}, t.Flavors...), Classes: append([]string{}, t.Classes...),
			Replicas: each(t.Limits, func(l load.Limit) roleLimit { return roleLimit(l) }),
		},
	}
}

// Text shows a row for each template.
func (l TemplateList) Text(colour bool) string {
	p := printer{colour: colour}
	p.table(append([][]string{{"TEMPLATE", "TITLE", "NODES", "FROM"}}, each(l.Templates, func(t Template) []string {
		nodes := each(t.Sets, func(s templateSet) string { return s.count() + " " + s.Name })
		source := t.Source
		if len(t.Bases) > 0 {
			source += ", on " + t.Bases[0]
		}
		return []string{t.Name, t.Title, strings.Join(nodes, ", "), source}
	})...))
	return p.String()
}

// Text shows all of the template, and the lines that use it.
func (t Template) Text(colour bool) string {
	p := printer{colour: colour}
	p.line(bold, "%s: %s (%s)", t.Name, t.Title, t.Source)
	for line := range strings.Lines(t.Description) {
		p.line(plain, "%s", line)
	}
	if len(t.Bases) > 0 {
		p.line(plain, "It builds on %s.", strings.Join(t.Bases, ", which builds on "))
	}
	if len(t.Parameters) > 0 {
		p.blank()
		p.table(append([][]string{{"PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"}}, each(t.Parameters, templateParameter.row)...))
	}
	if len(t.Sets) > 0 {
		p.blank()
		p.table(append([][]string{{"SET", "REPLICAS", "MACHINE"}}, each(t.Sets, templateSet.row)...))
	}
	p.blank()
	if len(t.Allowed.Flavors)+len(t.Allowed.Classes) == 0 {
		p.line(plain, "Allows any flavor, class or size.")
	}
	if len(t.Allowed.Flavors) > 0 {
		p.line(plain, "Allows the flavors %s.", strings.Join(t.Allowed.Flavors, ", "))
	}
	if len(t.Allowed.Classes) > 0 {
		p.line(plain, "Allows the classes %s.", strings.Join(t.Allowed.Classes, ", "))
	}
	for _, limit := range t.Allowed.Replicas {
		p.line(plain, "Allows %s of the role %s.", load.Limit(limit), limit.Role)
	}
	return p.String()
}

func (p templateParameter) row() []string {
	kind, fallback := p.Type, cmp.Or(string(p.Default), "-")
	if len(p.Choices) > 0 {
		kind = strings.Join(each(p.Choices, func(choice json.RawMessage) string { return string(choice) }), " | ")
		if p.Type == "list" {
			kind = "list of " + kind
		}
	}
	if p.Secret {
		kind = "secret"
	}
	if p.Required {
		fallback = "required"
	}
	return []string{p.Name, kind, fallback, p.Description}
}

func (s templateSet) count() string {
	if s.Replicas == nil {
		return "?"
	}
	return strconv.Itoa(*s.Replicas)
}

func (s templateSet) row() []string {
	var machine []string
	add := func(stated bool, format string, value any) {
		if stated {
			machine = append(machine, fmt.Sprintf(format, value))
		}
	}
	add(s.Class != "", "class %s", s.Class)
	add(s.Flavor != "", "flavor %s", s.Flavor)
	add(s.CPUs > 0, "%d CPUs", s.CPUs)
	add(s.MemoryMiB > 0, "%d MiB", s.MemoryMiB)
	add(s.DiskGiB > 0, "%d GiB", s.DiskGiB)
	return []string{s.Name, s.count(), cmp.Or(strings.Join(machine, ", "), "-")}
}
