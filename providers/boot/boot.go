// Package boot builds the data that a node reads on its first boot, for any provider.
//
// A provider describes its Site and has a Builder prepare each node that is to be created.
// It keeps the Config in the node's spec. In Create it calls Render, and delivers the Data.
//
// A Config is the same for every format. Each format has a file of its own, with an encoder.
package boot

import (
	"fmt"
	"time"

	"github.com/planctl/planctl/schema"
)

// Data is what a node is given. Its bytes are secret.
type Data struct {
	Format schema.BootFormat
	Bytes  []byte
}

// A Remote is a place from which a node can fetch boot data that is too large to be given to it.
type Remote struct {
	URL string
	// Header is the name of a header that the request needs, and Secret its value.
	Header, Secret string
	// CA holds the certificates, as PEM, that the node must trust to fetch it.
	CA []byte
}

// An encoder writes one format. Its errors hold no secret.
type encoder interface {
	encode(c Config) ([]byte, error)
	// check encodes a config only to tell its size, and whether it is still valid at a time.
	check(c Config, now time.Time) Status
	// pointer returns boot data that applies c, and the target that it fetches.
	pointer(c Config, target []byte, at Remote) ([]byte, error)
}

var encoders = map[schema.BootFormat]encoder{schema.BootIgnition: ignitionEncoder{}, schema.BootCloudInit: cloudInitEncoder{}}

// String keeps the bytes out of logs and errors.
func (d Data) String() string { return fmt.Sprintf("%d bytes of %s", len(d.Bytes), d.Format) }
