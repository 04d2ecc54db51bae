apiVersion: v2
name: small-cluster
description: Turns planctl's values into the few objects that the tests' stand-in for Cluster API reads.
version: 1.0.0
