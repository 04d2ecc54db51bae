// Package etcd tests planctl against real etcd members. The sandbox's servers get loopback
// addresses, and each runs an etcd process with what its Ignition config says.
package etcd
