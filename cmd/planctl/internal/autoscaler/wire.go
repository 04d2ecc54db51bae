package autoscaler

import (
	"google.golang.org/protobuf/encoding/protowire"
)

// The interface has a dozen small messages, which are written and read here by their fields' numbers.

// A message is the bytes of one. The methods that add a field return the longer message.
type message []byte

func (m message) withBytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withText(field protowire.Number, value string) message {
	return m.withBytes(field, []byte(value))
}

func (m message) withInt(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value)) //nolint:gosec // Protobuf writes a negative one so.
}

// values returns each value of a field. It skips other fields, as a newer client's, and stops at damage.
func (m message) values(field protowire.Number, kind protowire.Type) (all [][]byte, whole bool) {
	for len(m) > 0 {
		number, found, size := protowire.ConsumeField(m)
		if size < 0 {
			return all, false
		}
		if _, _, tag := protowire.ConsumeTag(m); number == field && found == kind {
			all = append(all, m[tag:size])
		}
		m = m[size:]
	}
	return all, true
}

func (m message) messages(field protowire.Number) (all []message) {
	values, _ := m.values(field, protowire.BytesType)
	for _, value := range values {
		content, _ := protowire.ConsumeBytes(value)
		all = append(all, content)
	}
	return all
}

func (m message) text(field protowire.Number) (text string) {
	for _, value := range m.messages(field) {
		text = string(value)
	}
	return text
}

func (m message) int(field protowire.Number) (n int) {
	values, _ := m.values(field, protowire.VarintType)
	for _, value := range values {
		raw, _ := protowire.ConsumeVarint(value)
		n = int(int32(raw)) //nolint:gosec // The field is an int32.
	}
	return n
}

// rawCodec hands gRPC's payloads through as messages.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.(message), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	if _, whole := message(data).values(0, 0); !whole {
		return protowire.ParseError(-1)
	}
	*v.(*message) = data
	return nil
}

// The fields that several messages share: a NodeGroup's, and an ExternalGrpcNode's.
const (
	fieldID, fieldMin, fieldMax    = 1, 2, 3
	fieldProviderID, fieldNodeName = 1, 2
)

// The states of an instance, and the classes of its error.
const (
	instanceRunning, instanceCreating, instanceDeleting = 1, 2, 3
	errorOutOfResources, errorOther                     = 1, 99
)

func (g group) message() message {
	bounds := g.bounds()
	return message{}.withText(fieldID, g.set.Name).withInt(fieldMin, bounds.Min).withInt(fieldMax, bounds.Max)
}

func (i instance) message() message {
	status := message{}.withInt(1, i.state)
	if i.failure != "" {
		code, class := "CreateFailed", errorOther
		if i.lacksRoom {
			code, class = "OutOfResources", errorOutOfResources
		}
		status = status.withBytes(2, message{}.withText(1, code).withText(2, i.failure).withInt(3, class))
	}
	return message{}.withText(1, i.id).withBytes(2, status)
}
