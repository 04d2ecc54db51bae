package providers

// KindKeys is a cluster's keys, sealed. The planner, and no Expander, asks for them. A provider that
// writes each node itself lists them with Sealed set and in the phase Ready, whatever the plans
// say, and creates, finds and deletes them. They are never updated, and two may have one name.
const KindKeys Kind = "keys"

// A KeysSpec is the Spec of KindKeys.
type KeysSpec interface {
	Spec
	// Seal returns what to store: ASCII text of at most 32 KB.
	Seal() (string, error)
}

// Kubeadm is what a record keeps of a kubeadm cluster.
type Kubeadm struct {
	// Keys names the object that holds the cluster's keys.
	Keys KeysReference `json:"keys,omitzero"`
	// Initialized is set once those keys are complete, and never cleared. From then on no node runs
	// kubeadm init, and neither API.Internal nor Settings changes.
	Initialized bool      `json:"initialized,omitempty"`
	API         API       `json:"api,omitzero"`
	Settings    []Setting `json:"settings,omitempty"`
}

// A KeysReference names one object of KindKeys. Hash is the SHA-256 of its sealed text.
type KeysReference struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Hash string `json:"hash"`
}

// A Setting is one of schema.Kubeadm's Settings, as the cluster was started with it.
type Setting struct {
	Field string `json:"field"`
	Value string `json:"value"`
}
