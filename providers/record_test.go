package providers

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// TestRecordFormat1 reads a record with every field of the first release, and writes it back
// whole. A field that is renamed or dropped would be lost at the next swap. The fixture never changes.
func TestRecordFormat1(t *testing.T) {
	stored, err := os.ReadFile("testdata/record1.json")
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
	var want bytes.Buffer
	if err := json.Compact(&want, stored); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(written, want.Bytes()) {
		t.Errorf("the record is written as\n%s\nand was\n%s", written, &want)
	}
}
