#!/usr/bin/env bash
# Builds a release. It needs Go and sha256sum, and is what make dist runs.
set -euo pipefail

: "${PLATFORMS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
: "${DIST:=dist}"
: "${DIST_FLAGS=-trimpath -ldflags=-s}"
: "${NFPM:=go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0}"
: "${MAINTAINER:=planctl <planctl@example.invalid>}"

cd "$(dirname "$0")/../.."
export CGO_ENABLED=0 BINARY MAINTAINER STAGE VERSION
read -ra flags <<<"$DIST_FLAGS"
read -ra nfpm <<<"$NFPM"
umask 022
STAGE=$(mktemp -d)
trap 'rm -rf "$STAGE"' EXIT
mkdir "$STAGE/out"

# A release names its commit even where GOFLAGS turns that off.
build() { go build -buildvcs=auto ${flags[@]+"${flags[@]}"} -o "$1" ./cmd/planctl; }

# The packages take their version from the binary, so the two cannot disagree.
build "$STAGE/host"
read -r _ VERSION _ < <("$STAGE/host" version)
[[ $VERSION == v* ]] || VERSION=v0.0.0-devel
for shell in bash zsh fish; do "$STAGE/host" completion $shell >"$STAGE/planctl.$shell"; done
"$STAGE/host" man | gzip -9n >"$STAGE/planctl.1.gz"

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	BINARY=$STAGE/out/planctl-$os-$arch
	echo "building $VERSION for $platform"
	GOOS=$os GOARCH=$arch build "$BINARY"
	[[ $os == linux ]] || continue
	for format in deb rpm; do
		ARCH=$arch "${nfpm[@]}" package --config deploy/package/nfpm.yaml --packager $format --target "$STAGE/out" >/dev/null
	done
done

(cd "$STAGE/out" && sha256sum planctl* >SHA256SUMS)
mkdir -p "$DIST"
rm -f "$DIST"/planctl[-_]*.deb "$DIST"/planctl[-_]*.rpm "$DIST"/planctl-{linux,darwin}-*
mv "$STAGE"/out/* "$DIST"
ls "$DIST"
