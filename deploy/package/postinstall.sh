#!/bin/sh
# The service is neither enabled nor started: it has no repository yet. An upgrade restarts it.
set -e
getent passwd planctl >/dev/null ||
	useradd --system --user-group --home-dir /var/lib/planctl --no-create-home --shell /usr/sbin/nologin planctl
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart planctl.service
fi
