#!/bin/sh
# For a removal, as against an upgrade, dpkg passes "remove" and rpm passes 0.
set -e
if [ -d /run/systemd/system ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
	systemctl disable --now planctl.service
fi
