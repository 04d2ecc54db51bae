// Package etcd tests planctl against real etcd members. The sandbox's servers get loopback
// addresses, and each runs an etcd process with what its Ignition config says. The tests of backups also
// run the binary, and a real S3 server.
package etcd
