package images

import (
	"bytes"
	"io"
	"testing"
)

// FuzzUnpack demands that no qcow2 image with a backing file gets through, as it could name any file of the host.
func FuzzUnpack(f *testing.F) {
	f.Add(append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, sector)...))
	f.Add(append(make([]byte, sector-2), 0x55, 0xaa))
	f.Add([]byte("\x1f\x8b\x08\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		image, err := unpack(bytes.NewReader(data))
		if err != nil {
			return
		}
		head := make([]byte, 16)
		if _, err := io.ReadFull(image, head); err != nil {
			t.Fatal(err)
		}
		if bytes.HasPrefix(head, []byte("QFI\xfb")) && !bytes.Equal(head[8:], make([]byte, 8)) {
			t.Errorf("took %q", head)
		}
	})
}
