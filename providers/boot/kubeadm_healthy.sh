#!/bin/bash
# Written by planctl. Usage: healthy.sh LOOPBACK API_PORT ETCD_PORT
# Tells keepalived whether this node can serve the API. An API server listens on after its etcd
# member has been removed, so both are asked.
exec 2>/dev/null
: <>"/dev/tcp/$1/$2" || exit 1
exec 3<>"/dev/tcp/$1/$3" || exit 1
printf 'GET /health?exclude=NOSPACE HTTP/1.0\r\n\r\n' >&3
read -r -t 4 _ status _ <&3 && [[ $status == 200 ]]
