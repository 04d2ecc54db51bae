// Package installertest is a stand-in for openshift-install, for tests. It has the commands version,
// coreos print-stream-json, create manifests and create ignition-configs. What it writes boots nothing.
//
// It is written from the source of github.com/openshift/installer, and has never been compared with a
// release's binary. A file without a commit was read in a copy that names none:
//
//   - Exit codes: cmd/openshift-install/create.go. The lines of version: version.go, beside it.
//   - The log and its form on stderr: cmd/openshift-install/command/log.go.
//   - The state file, and what a step consumes: pkg/asset/store/store.go at 01a7119.
//   - What a step writes: pkg/asset/targets/targets.go at 0208204, and docs/user/overview.md.
//   - Reading install-config.yaml: pkg/asset/installconfig/installconfigbase.go at 006d457. Older
//     releases only warn of an unknown field.
//   - Its rules: pkg/types/validation/installconfig.go, from when the arbiter was a preview, and pkg/validate.
//   - The manifests: pkg/asset/manifests/operators.go at 006d457, openshift.go at 025c622, and pkg/asset/machines/arbiter.go.
//   - The certificates: pkg/asset/tls/apiserver.go and adminkubeconfig.go.
//   - The pointer configs: pkg/asset/ignition/machine. The boot images: docs/dev/pinned-coreos.md.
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
