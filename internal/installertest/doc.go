// Package installertest is a stand-in for openshift-install, for tests. It has the commands version,
// coreos print-stream-json, create manifests and create ignition-configs. What it writes boots nothing.
//
// It is written from the source of github.com/openshift/installer, and has never been compared with a
// release's binary. A file without a commit was read in a copy that names none:
//
//   - Exit codes, flags and the form of stderr: create.go and main.go in cmd/openshift-install. The
//     lines of version: version.go, and the log: command/log.go, both there too.
//   - The state file, and what a step consumes: pkg/asset/store/store.go at 01a7119.
//   - What a step writes: pkg/asset/targets/targets.go at 0208204.
//   - Reading install-config.yaml: pkg/asset/installconfig/installconfigbase.go at 006d457.
//   - Its rules: pkg/types/validation/installconfig.go, from when the arbiter was a preview, and pkg/validate.
//   - The manifests: pkg/asset/manifests/operators.go at 006d457 and openshift.go at 025c622, and
//     master.go and arbiter.go in pkg/asset/machines.
//   - The certificates: pkg/asset/tls/apiserver.go, and adminkubeconfig.go at 0aefefe.
//   - The pointer configs: pkg/asset/ignition/machine/node.go at 0113033, in a later spec of Ignition.
//
// These are not checked against that source: the releases that have an arbiter or fencing, the rules for
// fencing, for hosts and for OpenStack's pools, and the stream's fields. Each release is as strict as the latest.
//
// Unlike the real one it has ECDSA keys, asks no cloud about the platform openstack, and has invented boot images.
//
// It takes no setting from its environment. Its version is in the file PROGRAM.version, or else ends
// its name, as in openshift-install-4.22.3. More files beside it steer it, where they exist:
//
//	PROGRAM.hang   names a step that never ends
//	PROGRAM.fail   names a step that fails at its end. Further lines are the message, in which ${FILE} is that file of --dir
//	PROGRAM.runs   gets a line for each step: its name and its --dir
//	PROGRAM.kept/  gets a copy of --dir after ignition-configs, under the infraID
//
// The steps are version, print-stream-json, manifests and ignition-configs.
package installertest
