#!/bin/bash
# Written by planctl. Usage: install.sh PROGRAM [CONSOLE]
# Installs the distribution's package of that name, unless the image has the program.
set -u
program=$1 console=${2:-/dev/console}

has() { command -v "$1" >/dev/null; }

fail() {
	local line="planctl: this image has no $program, and $1; use an image that has it"
	echo "$line" >&2
	echo "$line" >>"$console"
	exit 1
}

has "$program" && exit 0

if has apt-get; then
	# The package would start its service and wait for that, which may itself be waiting for this script.
	export DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1
	# One repository that does not answer fails the update, and may not be the one that is needed.
	apt-get -q update
	# planctl has written the package's config already.
	apt-get -qy -o DPkg::Lock::Timeout=120 -o Dpkg::Options::=--force-confold --no-install-recommends install "$program"
elif has dnf; then
	dnf -qy install "$program"
elif has zypper; then
	zypper --non-interactive install "$program"
else
	fail "no apt-get, dnf or zypper to install it with"
fi

has "$program" || fail "its package could not be installed"
