package providers

// KindKeys is a cluster's keys, sealed. The planner, and no Expander, asks for them. A provider that
// writes each node itself lists them with Sealed set and in the phase Ready, whatever the plans
// say, and creates, finds and deletes them. They are never updated, and two may have one name.
// One whose create was cut short has no Sealed, and is Failed.
const KindKeys Kind = "keys"

// MaxSealed is the size of the largest keys.
const MaxSealed = 3 << 20

// A KeysSpec is the Spec of KindKeys.
type KeysSpec interface {
	Spec
	// Seal returns what to store: ASCII text of at most MaxSealed bytes. It is some 20 KB, but for
	// OpenShift's until bootstrap ends, so a process should read a large one only once.
	Seal() (string, error)
}

// A KeysReference names one object of KindKeys. Hash is the SHA-256 of its sealed text.
type KeysReference struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Hash string `json:"hash"`
}
