package cloudinit

import (
	"fmt"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) *Source {
	t.Helper()
	source, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q %v", text, err)
	}
	return source
}

func TestOnlyMeaningCounts(t *testing.T) {
	// The texts of a group mean the same, and no two groups do.
	groups := [][]string{
		{
			"#cloud-config\nruncmd: [a, 10.0.0.1]\npackage_update: true\n",
			"\ufeff\r\n#Cloud-Config\r\n# A comment\r\n---\r\npackage_update: yes\r\n\r\n'runcmd':\r\n  - \"a\"\r\n  - '10.0.0.1'",
		},
		{"#cloud-config\nruncmd: [10.0.0.1, a]\npackage_update: true\n"},
		{"#cloud-config\nruncmd: [a, 10.0.0.1]\npackage_update: 'true'\n"},
		{"#cloud-config\na: {mode: 0644}\n"},
		{"#cloud-config\na: {mode: '0644'}\n"},
		{"#cloud-config\na: {mode: 644}\n"},
		{"#cloud-config\na: &x [1]\nb: *x\n", "#cloud-config\na: [1]\nb: [1]\n"},
		{"#cloud-config\na: {b: 1, b: 2}\n"},
		{"#cloud-config\na: {b: 2, b: 1}\n"},
		{"#cloud-config\n", "#cloud-config\n# Nothing yet\n"},
		{"#!/bin/sh\necho a\n", "\ufeff\r\n#!/bin/sh\r\necho a"},
		{"#!/bin/sh\necho  a\n"},
		{"## template: jinja\n#!/bin/sh\necho a\n", "## Template: Jinja \r\n\r\n#!/bin/sh\r\necho a\r\n\r\n"},
	}
	seen := map[string]string{}
	for _, group := range groups {
		want := parse(t, group[0]).Canonical()
		if other, taken := seen[want]; taken {
			t.Errorf("%q counts as %q", group[0], other)
		}
		seen[want] = group[0]
		for _, text := range group[1:] {
			if parse(t, text).Canonical() != want {
				t.Errorf("%q does not count as %q", text, group[0])
			}
		}
	}
}

func TestNestedAliasesAreNotExpanded(t *testing.T) {
	text := "#cloud-config\na0: &a0 [x, *a0]\n"
	for i := range 100 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	if keys := parse(t, text).Keys(); len(keys) != 101 {
		t.Errorf("got the keys %v", keys)
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		" \r\n":                                   "is empty",
		"\x1f\x8bs3cret":                          "is not UTF-8 text",
		"runcmd: [s3cret]":                        `make its first line "#cloud-config"`,
		"#include\nhttps://example.com/s3cret":    `make its first line "#cloud-config"`,
		"#cloud-config-archive\n- s3cret":         `make its first line "#cloud-config"`,
		"## template: jinja\nruncmd: [s3cret]":    `make its second line "#cloud-config"`,
		`{"ignition": "s3cret"}`:                  "name it in ignition",
		"\n#cloud-config\na:\n\t- s3cret":         "is not YAML near line 4",
		"#cloud-config\na: *s3cret":               "is not YAML",
		"#cloud-config\n- s3cret":                 "has no key on line 2",
		"#cloud-config\na: 1\n---\nb: s3cret":     "has a second document on line 3",
		"#cloud-config\ns3cret: 1\ns3cret: 2":     "repeats a key on line 3",
		"#cloud-config\nwrite_files:\n":           "has no list under write_files, on line 2",
		"#cloud-config\nssh_authorized_keys: a b": "has no list under ssh_authorized_keys",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
