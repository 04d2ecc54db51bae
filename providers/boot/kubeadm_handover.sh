#!/bin/bash
# Written by planctl. Usage: handover.sh check|answer|receive [ROOT]
# Serves one connection to the API's port, on standard input and output, while the node waits for a backup.
set -u
shopt -s lastpipe nullglob
LC_ALL=C

root=${2:-}
folder=$root/etc/planctl/kubeadm
inbox=$root/var/lib/planctl/kubeadm/handover

# Without PAM, sshd refuses a root whose password is locked.
run_sshd() {
	exec "$(command -v sshd)" "$1" -f /dev/null -h "$folder/handover.key" -o "AuthorizedKeysFile $folder/handover.client" \
		-o "ForceCommand /bin/bash $folder/handover.sh receive $root" -o 'AllowUsers root' -o 'PermitRootLogin prohibit-password' \
		-o 'AuthenticationMethods publickey' -o 'DisableForwarding yes' -o 'PermitTTY no' -o 'PermitUserRC no' \
		-o 'UsePAM yes' -o 'StrictModes no' -o 'UseDNS no' -o 'ClientAliveInterval 30' -o 'ClientAliveCountMax 4'
}

# openssl serves one client at a time, so none may keep it.
pass_to_openssl() {
	exec 2>/dev/null 3<>"/dev/tcp/127.0.0.1/$CHECK_PORT" || exit
	printf %s "$1" >&3
	cat <&0 >&3 &
	timeout 3 cat <&3 &
	wait -n
	# shellcheck disable=SC2046 # a list of numbers
	kill $(jobs -p)
}

# The cluster's kubelets keep calling at this port. Only planctl begins with this sign, so they never get to sshd.
answer() {
	local first
	IFS= read -r -N 1 -t 30 first 2>/dev/null || exit 0
	# shellcheck source=/dev/null
	. "$folder/restore.env"
	case $first in
	# The port stays open a moment longer, and planctl would send it all again.
	'!') [[ -d $inbox/received ]] || run_sshd -i ;;
	$'\x16') ((!HAS_BALANCER)) || pass_to_openssl "$first" ;;
	esac
}

refuse() {
	echo "$1" >&2
	exit 1
}

# give_up is for a fault of this disk, which the next transfer would meet again.
give_up() {
	[[ -d $own ]] || refuse "a later transfer has taken the place of this one"
	rm -rf "$own"
	echo "the backup cannot be stored in $inbox, so give this node a larger disk: $1" >"$inbox/failed"
	refuse "the backup cannot be stored: $1"
}

# An earlier transfer may still hang. It cannot end once its folder has moved, and its open file is emptied.
drop_earlier() {
	local earlier
	for earlier in "$inbox"/incoming.*; do
		mv -T "$earlier" "$inbox/dropped.$$" 2>/dev/null || continue
		: >"$inbox/dropped.$$/snapshot.db"
		rm -rf "$inbox/dropped.$$"
	done
}

# The package handover describes what comes in. It counts once it is in the folder received.
receive() {
	local own=$inbox/incoming.$$ word name content error last
	umask 077
	if [[ -d $inbox/received ]]; then
		cat >/dev/null
		return
	fi
	drop_earlier
	mkdir -p "$own/pki/etcd" || refuse "cannot write to $inbox"
	IFS= read -r -d '' word
	[[ $word =~ ^[A-Z2-7]{26,}$ ]] || refuse "this is no backup from planctl"
	for name in {ca,front-proxy-ca,etcd/ca}.{crt,key} sa.{pub,key}; do
		IFS= read -r -d '' content || refuse "the transfer was cut"
		error=$(printf %s "$content" 2>&1 >"$own/pki/$name") || give_up "$error"
	done
	error=$(cat 2>&1 >"$own/snapshot.db") || [[ $error != *write* && $error != *space* ]] || give_up "$error"
	tail -c "${#word}" "$own/snapshot.db" | IFS= read -r -d '' last
	if [[ $last != "$word" ]]; then
		rm -rf "$own"
		refuse "the transfer was cut"
	fi
	error=$({ truncate -s "-${#word}" "$own/snapshot.db" && sync -f "$own" && mv -T "$own" "$inbox/received"; } 2>&1) || give_up "$error"
	sync "$inbox"
}

case $1 in
answer | receive) "$1" ;;
check) run_sshd -t ;;
esac
