package providers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"
)

// TestRecordFormats reads a record with every field of each format, and writes it back whole in the
// newest. A field that is renamed or dropped would be lost at the next swap. A released fixture never changes.
func TestRecordFormats(t *testing.T) {
	for version := 1; version <= FormatVersion; version++ {
		stored, err := os.ReadFile(fmt.Sprintf("testdata/record%d.json", version))
		if err != nil {
			t.Fatal(err)
		}
		record, err := DecodeRecord(stored)
		if err != nil {
			t.Fatal(err)
		}
		written, err := record.Encode()
		if err != nil {
			t.Fatal(err)
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, stored); err != nil {
			t.Fatal(err)
		}
		want := bytes.Replace(compact.Bytes(), fmt.Appendf(nil, `"version":%d`, version), fmt.Appendf(nil, `"version":%d`, FormatVersion), 1)
		if record.Version != version || !bytes.Equal(written, want) {
			t.Errorf("the record of format %d is written as\n%s\nand should be\n%s", version, written, want)
		}
	}
}
