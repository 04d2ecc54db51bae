#!/bin/bash
# Written by planctl. Usage: join.sh [ROOT]
# Makes this machine a Node, once. Builtins do most of the work, as a process is costly on an emulated CPU.
set -u
shopt -s lastpipe
LC_ALL=C

root=${1:-}
folder=$root/etc/planctl/kubeadm
# It holds a file for each step that must not be repeated after a restart.
state=$root/var/lib/planctl/kubeadm
secrets=()

report() {
	local line=$FAILED$1 device
	echo "$line"
	for device in console ttyS0; do
		if [[ -e $root/dev/$device ]]; then echo "$line" >>"$root/dev/$device"; fi
	done
	device=$root/dev/disk/by-id/virtio-planctl-report
	if [[ -e $device ]]; then echo "$line" 1<>"$device" && sync "$device"; fi
	exit 1
}

fail() {
	local cause=${1//[^[:print:]]/ }
	echo "${cause:0:400}" >"$state/failed"
	report "${cause:0:400}"
}

note() {
	echo "${*:2}" >"$state/$1" && sync "$state/$1" "$state" && return
	fail "cannot write to $state"
}

# create_private leaves the umask as kubeadm expects it.
create_private() {
	umask 077
	: >"$1"
	umask 022
}

need_programs() {
	local program
	for program; do
		command -v "$program" >/dev/null || fail "this image has no $program: use one that has it, or install it with cloudInit"
	done
}

check_programs() {
	local found
	need_programs kubeadm curl ip
	found=$(kubeadm version -o short 2>&1) || fail "kubeadm does not run: $found"
	found=${found#v} found=${found%%+*} found=${found%-dirty}
	[[ $found == "$VERSION" ]] || fail "this image has kubeadm $found, and the plan's kubernetesVersion is $VERSION"
}

find_address() {
	local route tries pattern=' dev ([^ ]+) .*src ([0-9a-f.:]+)'
	# After a restart while it waited for a backup, this machine holds the endpoint's address itself.
	[[ -s $state/waiting ]] && read -r device address <"$state/waiting" && return
	for ((tries = 0; tries < 30; tries++)); do
		route=$(ip route get "$ENDPOINT_ADDRESS" 2>&1)
		if [[ $route =~ $pattern ]]; then
			device=${BASH_REMATCH[1]} address=${BASH_REMATCH[2]}
			return
		fi
		sleep 2
	done
	fail "there is no route to the endpoint $ENDPOINT_ADDRESS: $route"
}

write_config() {
	local id='' config file=$root/var/lib/cloud/data/instance-id
	[[ -s $file ]] || file=$root/sys/class/dmi/id/product_uuid
	read -r id <"$file"
	[[ $id =~ ^[[:alnum:]._:/-]+$ ]] || fail "neither cloud-init nor the firmware tells this machine's ID"
	create_private "$folder/kubeadm.yaml"
	config=$(<"$folder/template.yaml")
	config=${config//@PLANCTL_ADDRESS@/"$address"}
	echo "${config//@PLANCTL_PROVIDER_ID@/"$PROVIDER_ID_PREFIX$id"}" >"$folder/kubeadm.yaml" || fail "cannot write to $folder"
}

# set_kernel NAME VALUE sets a sysctl, now and for later boots, if this kernel has it.
set_kernel() {
	local file=$root/proc/sys/$1
	[[ -e $file ]] || return 0
	echo "$1 = $2" >>"$root/etc/sysctl.d/90-planctl.conf"
	[[ $(<"$file") == "$2" ]] || echo "$2" >"$file"
}

# What goes wrong here and matters, kubeadm's own checks report.
prepare_system() {
	local module swaps advertisements=net/ipv6/conf/$device/accept_ra
	mapfile -t swaps <"$root/proc/swaps"
	if ((${#swaps[@]} > 1 && !KEEP_SWAP)); then
		swapoff -a
		systemctl -q mask swap.target
	fi
	for module in overlay br_netfilter; do
		[[ -d $root/sys/module/$module ]] || modprobe "$module"
	done
	printf '%s\n' overlay br_netfilter >"$root/etc/modules-load.d/planctl.conf"
	set_kernel net/ipv4/ip_forward 1
	set_kernel net/bridge/bridge-nf-call-iptables 1
	if ((IPV6)); then
		# With 1, a machine that forwards would lose its default route.
		if [[ $(<"$root/proc/sys/$advertisements") == 1 ]]; then set_kernel "$advertisements" 2; fi
		set_kernel net/ipv6/conf/all/forwarding 1
		set_kernel net/bridge/bridge-nf-call-ip6tables 1
	fi
	[[ -L $root/etc/systemd/system/multi-user.target.wants/kubelet.service ]] ||
		systemctl -q enable kubelet || fail "this image has no kubelet.service"
}

install_keepalived() {
	((HOLDS_VIP)) || return 0
	command -v keepalived >/dev/null || bash "$root$INSTALLER" keepalived "$root/dev/console" ||
		fail "this image has no keepalived, which holds the endpoint's address, and it could not be installed"
}

start_keepalived() {
	((HOLDS_VIP)) || return 0
	local config
	config=$(<"$folder/keepalived.conf")
	[[ -d $root/etc/keepalived ]] || mkdir "$root/etc/keepalived"
	echo "${config//@PLANCTL_DEVICE@/"$device"}" >"$root/etc/keepalived/keepalived.conf" &&
		systemctl -q enable --now keepalived && return
	fail "keepalived does not start: see journalctl -u keepalived"
}

ask() { curl --disable --silent --globoff --noproxy '*' --max-time 60 "$@"; }

refuse_second_cluster() {
	local status
	status=$(ask --insecure --connect-timeout 15 --output /dev/null --write-out '%{http_code}' "https://$ENDPOINT/livez")
	[[ $status == 000 ]] || fail "an API already answers at $ENDPOINT, so this node will not start a second cluster"
}

# The cluster signs cluster-info with each of its tokens. kubeadm checks that signature, so this need not trust the server.
await_turn() {
	echo "waiting until planctl lets this node join at $ENDPOINT"
	until [[ $(ask --insecure --connect-timeout 5 "https://$ENDPOINT/api/v1/namespaces/kube-public/configmaps/cluster-info") == *"\"jws-kubeconfig-$TOKEN_ID\""* ]]; do
		sleep 5
	done
}

# try_kubeadm sets cause if it fails.
try_kubeadm() {
	local line secret checks='' error='' last='' status
	kubeadm "$@" --config "$folder/kubeadm.yaml" 2>&1 </dev/null | while IFS= read -r line || [[ $line ]]; do
		for secret in "${secrets[@]}"; do line=${line//"$secret"/(secret)}; done
		printf '%s\n' "$line"
		line=${line#"${line%%[^[:space:]]*}"}
		case $line in
		'' | 'To see the stack trace'*) ;;
		'[ERROR '*) checks+=${checks:+; }$line ;;
		error[:\ ]*) error=${line#error: } ;;
		*) last=$line error+=${error:+ $line} ;;
		esac
	done
	status=${PIPESTATUS[0]}
	cause="kubeadm $1: ${checks:-${error:-${last:-exit status $status}}}"
	((status < 128)) || cause="kubeadm $1 was ended by signal $((status - 128)), after: $last"
	((status == 0))
}

run_kubeadm() { try_kubeadm "$@" || fail "$cause"; }

become_node() {
	check_programs
	# shellcheck source=/dev/null
	. "$folder/secrets.env" || fail "$folder/secrets.env is missing"
	secrets=("$TOKEN" "${TOKEN#*.}" ${CERTIFICATE_KEY:+"$CERTIFICATE_KEY"})
	find_address
	write_config
	prepare_system
	install_keepalived
	case $ACTION in
	init)
		refuse_second_cluster
		note started "$device" "$address"
		start_keepalived
		run_kubeadm init --upload-certs --skip-token-print --skip-certificate-key-print
		;;
	restore) restore_cluster ;;
	join)
		await_turn
		note started "$device" "$address"
		start_keepalived
		run_kubeadm join
		;;
	esac
	note joined
}

write_admin_pem() {
	local field value
	create_private "$folder/admin.pem"
	while read -r field value; do
		if [[ $field == client-*-data: ]]; then base64 -d <<<"$value"; fi
	done <"$root/etc/kubernetes/super-admin.conf" >"$folder/admin.pem"
}

# as_admin PATH OPTION... asks this node's own API about an object. It sets answer, which is empty if there is none.
as_admin() {
	local host=$address
	if [[ $host == *:* ]]; then host=[$host]; fi
	answer=$(ask --cacert "$root/etc/kubernetes/pki/ca.crt" --cert "$folder/admin.pem" --write-out '%{http_code}' "${@:2}" \
		"https://$host:$API_PORT/api/v1/$1")
	case $answer in
	*404) answer= ;;
	*20[02]) ;;
	*) return 1 ;;
	esac
}

# kubeadm has its upload of the keys vanish with a token, after two hours. planctl may come for them later,
# and takes the missing owner as the sign that init has succeeded.
keep_upload() {
	local answer owner at=namespaces/kube-system/secrets pattern='"name": *"(bootstrap-token-[a-z0-9]+)"'
	write_admin_pem
	as_admin "$at/kubeadm-certs" || return
	[[ $answer =~ $pattern ]] || return 0
	owner=${BASH_REMATCH[1]}
	as_admin "$at/kubeadm-certs" --request PATCH --header 'Content-Type: application/json-patch+json' --data \
		'[{"op":"test","path":"/metadata/ownerReferences/0/name","value":"'"$owner"'"},{"op":"remove","path":"/metadata/ownerReferences"}]' &&
		as_admin "$at/$owner" --request DELETE
}

finish() {
	read -r device address <"$state/started"
	rm -f "$folder"/{secrets.env,template.yaml,kubeadm.yaml}
	if [[ $ACTION == init ]]; then
		until keep_upload; do
			echo "the Secret kubeadm-certs could not be kept from expiring; trying again"
			sleep 10
		done
	elif [[ $ACTION == restore ]]; then
		until mark_restored; do
			echo "this machine's Node could not be marked as restored; trying again"
			sleep 10
		done
	fi
	rm -f "$folder/admin.pem"
	note finished
}

# shellcheck source=/dev/null
. "$folder/node.env" || exit
[[ ! -e $state/finished ]] || exit 0
# shellcheck source=/dev/null
if [[ $ACTION == restore ]]; then . "$folder/restore.sh" || exit; fi
mkdir -p "$state" "$root"/etc/{sysctl.d,modules-load.d}
if [[ ! -e $state/joined ]]; then
	[[ ! -s $state/failed ]] || report "$(<"$state/failed")"
	[[ ! -e $state/started ]] || fail "the machine restarted during kubeadm ${ACTION/restore/init}, which cannot be run twice"
	become_node
fi
finish
