package images

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"
)

const (
	sector = 512
	// qcow2DataFile is the incompatible feature of an image whose data is in another file.
	qcow2DataFile = 1 << 2
)

// An Image is the unpacked content of a disk image.
type Image struct {
	io.Closer
	// Format is "qcow2" or "raw".
	Format string

	content io.Reader
	read    uint64
	stated  uint64
}

func (i *Image) Read(p []byte) (int, error) {
	n, err := i.content.Read(p)
	i.read += uint64(n)
	return n, err
}

// DiskBytes returns the size of the disk that a guest sees, once the image has been read.
func (i *Image) DiskBytes() uint64 {
	if i.Format == "raw" {
		return i.read
	}
	return i.stated
}

// unpack tells the format by the content. Its errors follow the image's name in a sentence.
func unpack(shipped io.Reader) (*Image, error) {
	packed := bufio.NewReaderSize(shipped, 1<<20)
	var content io.Reader = packed
	var err error
	switch magic, _ := packed.Peek(6); { // a short file fails below
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		content, err = gzip.NewReader(packed)
	case bytes.Equal(magic, []byte("\xfd7zXZ\x00")):
		content, err = xz.NewReader(packed)
	}
	head := make([]byte, sector)
	if err == nil {
		_, err = io.ReadFull(content, head)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged or cut short: %w", err)
	}

	image := &Image{Format: "raw", content: io.MultiReader(bytes.NewReader(head), content)}
	if !bytes.HasPrefix(head, []byte("QFI\xfb")) {
		if !bytes.HasSuffix(head, []byte("\x55\xaa")) {
			return nil, errors.New("is neither qcow2 nor a raw disk with a partition table, plain or packed with gzip or xz")
		}
		return image, nil
	}
	number := binary.BigEndian
	version, backingFile, features := number.Uint32(head[4:]), number.Uint64(head[8:]), number.Uint64(head[72:])
	if backingFile != 0 || version >= 3 && features&qcow2DataFile != 0 {
		return nil, errors.New("refers to another file; flatten it with qemu-img convert")
	}
	image.Format, image.stated = "qcow2", number.Uint64(head[24:])
	return image, nil
}
