package providers

import "time"

// Rollouts is what a record keeps of the cluster's place in the fleet's rollouts. A value is the hash of what one
// field of one set is, such as the workers' image. It may depend on a secret, and is never shown.
type Rollouts struct {
	// Rolling is set while the cluster has one of the fleet's turns to roll.
	Rolling bool `json:"rolling,omitempty"`
	// Admitted holds the values that this turn may bring, sorted. Any other has to wait for a turn of its own.
	Admitted []string `json:"admitted,omitempty"`
	// Replaced holds the values that recent rollouts have moved on from, the oldest first. To go back to one is a revert.
	Replaced []ReplacedValue `json:"replaced,omitempty"`
	// Soak is set while the cluster is healthy, if a later stage waits for that.
	Soak Soak `json:"soak,omitzero"`
}

// A ReplacedValue is one that the cluster had until a rollout that began at some time.
type ReplacedValue struct {
	Value string    `json:"value"`
	At    time.Time `json:"at"`
}

// A Soak says since when, by its site's clock, a cluster has been healthy with the machines of this hash.
type Soak struct {
	Since    time.Time `json:"since"`
	Machines string    `json:"machines"`
}
