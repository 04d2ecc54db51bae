// Package safety tests the guarantees of docs/reference/holds.md. The real engine and the real
// OpenStack provider run against the sandbox in memory, on a virtual clock, with simulated
// guests and a simulated etcd. A world judges every write by what it truly did, whatever
// planctl believes.
package safety
