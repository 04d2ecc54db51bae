// Package deploy tests the packages and the manifests.
package deploy
