// The command openshift-install is the stand-in of internal/installertest. Its name gives it a version:
//
//	go build -o installers/openshift-install-4.22.3 ./test/openshift-install
package main

import "github.com/planctl/planctl/internal/installertest"

func main() { installertest.Main() }
