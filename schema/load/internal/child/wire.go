// Package child runs tasks in copies of this program, which are reused, and ends one
// that takes too much time or memory. Go can do neither to a goroutine.
//
// A child reads nothing itself. It is sent a task, asks its parent questions, and sends a result.
package child

import (
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// argument is what makes the program a child.
const argument = "__evaluate"

// The exit statuses of a child that has passed a limit.
const (
	statusTime   = 81
	statusMemory = 82
)

// Limits bound one task.
type Limits struct {
	// Time is processor time, so that a busy machine or a slow answer does not count.
	Time        time.Duration
	MemoryBytes uint64
}

// A message is a task or an answer from the parent, or a question or the result from the child.
type message struct {
	_      struct{} `cbor:",toarray"`
	Limits Limits
	Result bool
	Body   []byte
}

// CBOR, unlike gob, tells an empty list from none, and unlike JSON keeps whole numbers and any bytes.
var decoding = sync.OnceValue(func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
		UTF8: cbor.UTF8DecodeInvalid, IntDec: cbor.IntDecConvertSignedOrFail,
		DefaultMapType: reflect.TypeFor[map[string]any](),
	}.DecMode()
	if err != nil {
		panic(err) // The options are fixed.
	}
	return mode
})

// A time that went as a number would arrive in the local zone, and not in its own.
var encoding = sync.OnceValue(func() cbor.EncMode {
	mode, err := cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	if err != nil {
		panic(err) // The options are fixed.
	}
	return mode
})

func send(out *cbor.Encoder, m message, body any) (err error) {
	m.Body, err = encoding().Marshal(body)
	if err != nil {
		return err
	}
	return out.Encode(m)
}

func decode[T any](m message) (body T, err error) {
	err = decoding().Unmarshal(m.Body, &body)
	return body, err
}
