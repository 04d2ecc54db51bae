package cloudinit

import "testing"

// FuzzParse demands that the node gets a text that means what the user's did.
func FuzzParse(f *testing.F) {
	f.Add([]byte("#cloud-config\r\nruncmd: &a [[echo, ü]]\r\nbootcmd: *a\r\nwrite_files: [{path: /a, permissions: 0644}]"))
	f.Add([]byte("\ufeff#!/bin/sh\necho --\n"))
	f.Add([]byte("## template: jinja\n#cloud-config\nfqdn: {{ v1.local_hostname }}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		source, err := Parse(data)
		if err != nil || source.text == "" {
			return
		}
		sent := partsOf(t, encoded(t, &UserData{Source: source}, noLimit))[0]
		if sent.text != source.text || sent.mediaType != source.mediaType {
			t.Fatalf("%q is sent as %q", source.text, sent.text)
		}
		if again := parse(t, sent.text); again.Canonical() != source.Canonical() {
			t.Fatalf("%q is read back as something else", sent.text)
		}
	})
}
