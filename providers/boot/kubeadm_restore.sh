# Written by planctl. join.sh reads this on the node that starts a cluster from a backup.
# shellcheck shell=bash disable=SC2154,SC2030,SC2031 # join.sh sets the variables, and lastpipe
# shellcheck source=/dev/null
. "$folder/restore.env" || exit
inbox=$state/handover
kubernetes=$root/etc/kubernetes
# How often, two seconds apart, it looks for the end of the restore, and then for the API.
patience=900
declare -A etcd mounts volumes
listeners=()

# read_etcd_pod learns how kubeadm would run etcd here, with the user's arguments and patches.
read_etcd_pod() {
	local line mount='' path=''
	run_kubeadm init phase etcd local
	while read -r line; do
		line=${line#- }
		case $line in
		--*=*) line=${line#--} && etcd[${line%%=*}]=${line#*=} ;;
		'image: '*) image=${line#* } ;;
		'mountPath: '*) mount=${line#* } path='' ;;
		'path: '*) path=${line#* } mount='' ;;
		'name: '*)
			if [[ $mount ]]; then mounts[${line#* }]=$mount; elif [[ $path ]]; then volumes[${line#* }]=$path; fi
			# A container's image comes before its name, and a patch may add others.
			if [[ $line == 'name: etcd' && ${image:-} ]]; then : "${etcd_image:=$image}"; fi
			mount='' path=''
			;;
		esac
	done <"$kubernetes/manifests/etcd.yaml"
	rm -f "$kubernetes/manifests/etcd.yaml"
	[[ ${etcd_image:-} && ${etcd[initial-advertise-peer-urls]:-} ]] || fail "the pod that kubeadm writes for etcd cannot be read"
	find_on_host data "${etcd[data-dir]:-}"
	wal=''
	if [[ ${etcd[wal-dir]:-} ]]; then find_on_host wal "${etcd[wal-dir]}"; fi
}

# find_on_host VARIABLE PATH tells where a path in etcd's container is.
find_on_host() {
	local name best='' found=''
	for name in "${!mounts[@]}"; do
		if [[ $2/ == "${mounts[$name]%/}"/* && ${volumes[$name]:-} && ${#mounts[$name]} -gt ${#best} ]]; then
			best=${mounts[$name]%/} found=${volumes[$name]%/}${2#"$best"}
		fi
	done
	[[ $found ]] || fail "etcd's folder $2 is not on this machine's disk: give etcd's pod a hostPath for it"
	printf -v "$1" %s "$found"
}

skips() { [[ ,$SKIPPED_PHASES, == *,$1,* ]]; }

# What can fail without the backup fails before it is sent.
check_machine() {
	local said ignore=()
	need_programs sshd systemd-socket-activate
	((!HAS_BALANCER)) || need_programs openssl
	mkdir -p "$root/run/sshd"
	said=$(bash "$folder/handover.sh" check "$root" 2>&1) || fail "this image's sshd cannot take the backup: $said"
	read_etcd_pod
	# A kept disk may have the data of an earlier etcd.
	((IGNORES_ALL_CHECKS)) || ignore=("--ignore-preflight-errors=DirAvailable-${mounts[etcd-data]//\//-}")
	skips preflight || run_kubeadm init phase preflight "${ignore[@]}"
}

# A balancer passes nothing on to a node that does not say 200 over HTTPS. No client of the API trusts this certificate.
pass_health_checks() {
	local said
	said=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=planctl-restore \
		-keyout "$inbox/check.key" -out "$inbox/check.crt" 2>&1) || fail "openssl makes no certificate: $said"
	openssl s_server -quiet -www -accept "127.0.0.1:$CHECK_PORT" -key "$inbox/check.key" -cert "$inbox/check.crt" &>/dev/null &
	listeners+=($!)
}

stop_listening() {
	((${#listeners[@]})) || return 0
	kill "${listeners[@]}" 2>/dev/null
	wait "${listeners[@]}" 2>/dev/null
	listeners=()
}

# One sshd for each connection knows no penalty for an address, which behind a balancer is that of all clients.
await_backup() {
	local listener
	((!HAS_BALANCER)) || pass_health_checks
	SYSTEMD_LOG_LEVEL=warning systemd-socket-activate --accept --inetd --listen "$API_PORT" \
		-E PATH "$BASH" "$folder/handover.sh" answer "$root" &
	listeners+=($!)
	echo "waiting for planctl to send the backup to port $API_PORT"
	until [[ -d $inbox/received ]]; do
		sleep 2
		[[ ! -s $inbox/failed ]] || fail "$(<"$inbox/failed")"
		for listener in "${listeners[@]}"; do
			kill -0 "$listener" 2>/dev/null || fail "this node cannot listen for the backup: see journalctl -u planctl-kubeadm"
		done
		# It goes with the image's own sshd, whenever that stops.
		[[ -d $root/run/sshd ]] || mkdir -p "$root/run/sshd"
	done
	sleep 3 # planctl has yet to hear that it has all arrived.
	stop_listening
}

# The kubelet is kept from the API for now. It would take over any Node of this name in the backup, with its range of addresses.
start_lone_kubelet() {
	local config
	mkdir -p "$kubernetes/pki/etcd"
	cp -R "$inbox/received/pki/." "$kubernetes/pki" || fail "cannot write to $kubernetes/pki"
	chmod 644 "$kubernetes"/pki/{ca,front-proxy-ca,etcd/ca}.crt
	run_kubeadm init phase kubeconfig kubelet
	config=$(<"$kubernetes/kubelet.conf")
	[[ $config =~ server:\ [^[:space:]]+ ]] || fail "$kubernetes/kubelet.conf names no server"
	echo "${config/"${BASH_REMATCH[0]}"/server: https://127.0.0.1:1}" >"$kubernetes/kubelet.conf"
	run_kubeadm init phase kubelet-start
}

# Up to 3.6.4, the images of Kubernetes have no etcdutl. Those of 3.6 have the etcdctl of 3.5, which can do the same.
restoring_program() {
	local tag=${etcd_image%@*}
	case ${tag##*:} in
	3.5.* | v3.5.*) echo etcdctl ;;
	3.6.[0-4]-*) echo etcdctl-3.5.21 ;;
	*) echo etcdutl ;;
	esac
}

# The image has no shell. The second container starts once the first has succeeded, and so tells of that by its log.
restoring_pod() {
	cat <<-YAML
		apiVersion: v1
		kind: Pod
		metadata: {name: planctl-restore, namespace: kube-system}
		spec:
		  hostNetwork: true
		  restartPolicy: OnFailure
		  priorityClassName: system-node-critical
		  priority: 2000001000
		  initContainers: [{name: restore, image: '$etcd_image', imagePullPolicy: IfNotPresent,
		    command: [$(restoring_program), snapshot, restore, /backup/snapshot.db, '--data-dir=/data/$1',
		      '--name=${etcd[name]}', '--initial-cluster=${etcd[initial-cluster]}',
		      '--initial-advertise-peer-urls=${etcd[initial-advertise-peer-urls]}',
		      '--initial-cluster-token=$NONCE', '--bump-revision=$BUMP', '--mark-compacted'],
		    volumeMounts: [{name: backup, mountPath: /backup}, {name: data, mountPath: /data}]}]
		  containers: [{name: ended, image: '$etcd_image', imagePullPolicy: IfNotPresent, command: [etcd, '--version']}]
		  volumes: [{name: backup, hostPath: {path: '$inbox/received'}}, {name: data, hostPath: {path: '$data'}}]
	YAML
}

# await_restore LOG_PREFIX takes a second try of the container as the sign that the first has failed.
await_restore() {
	local tries line cause=''
	for ((tries = 0; tries < patience; tries++)); do
		! compgen -G "$1*/ended/*.log" >/dev/null || return 0
		if compgen -G "$1*/restore/[1-9]*.log" >/dev/null; then
			cat "$1"*/restore/*.log | while read -r _ _ _ line; do
				echo "$line"
				case $line in Error:* | panic:* | *'fatal'*) cause=${cause:-$line} ;; esac
			done
			fail "etcd's snapshot cannot be restored: ${cause:-$(restoring_program) of $etcd_image does not start, or is killed}"
		fi
		sleep 2
	done
	fail "the pod that restores etcd has not ended in half an hour: see journalctl -u kubelet"
}

# put_in_place FROM TO keeps what is there. etcd's folder itself may be a mount point, so all happens within it.
put_in_place() {
	[[ ! -e $2 ]] || mv -T "$2" "$2.before-$NONCE" || fail "$2 cannot be moved aside"
	mv -T "$1" "$2" || fail "the restored data cannot be moved to $2"
}

restore_etcd() {
	local field value logs=/var/log/pods scratch=restoring-$NONCE
	while read -r field value; do
		if [[ $field == podLogsDir: ]]; then logs=$value; fi
	done <"$root/var/lib/kubelet/config.yaml"
	rm -rf "$root$logs"/kube-system_planctl-restore-*
	restoring_pod "$scratch" >"$kubernetes/manifests/planctl-restore.yaml"
	await_restore "$root$logs/kube-system_planctl-restore-"
	rm -rf "$kubernetes/manifests/planctl-restore.yaml" "$inbox"
	put_in_place "$root$data/$scratch/member" "$root$data/member"
	if [[ $wal && $wal != "$data/member/wal" ]]; then put_in_place "$root$data/member/wal" "$root$wal"; fi
	rmdir "$root$data/$scratch"
}

delete_old_node() {
	local tries
	run_kubeadm init phase kubeconfig super-admin
	write_admin_pem
	for ((tries = 0; tries < patience; tries++)); do
		if as_admin "nodes/$NODE_NAME" --request DELETE; then
			[[ $answer ]] || return 0
			# Whoever would see to a finalizer has nowhere to run yet.
			patch_node '{"finalizers":null}'
		fi
		sleep 2
	done
	fail "the restored API has not deleted any earlier Node $NODE_NAME in half an hour: see the logs of etcd and kube-apiserver in /var/log/pods; its last answer: $answer"
}

patch_node() {
	as_admin "nodes/$NODE_NAME" --request PATCH --header 'Content-Type: application/merge-patch+json' --data "{\"metadata\":$1}"
}

# kubeadm finds its certificates and pods as it would write them, starts the kubelet anew, and updates its objects in the cluster.
run_init() {
	rm -f "$kubernetes/kubelet.conf"
	try_kubeadm init --skip-token-print "--skip-phases=preflight${SKIPPED_PHASES:+,$SKIPPED_PHASES}" && return
	# It refuses a CoreDNS that is newer than its own. The one in the backup serves as it did.
	[[ $cause == *'phase addon/coredns'* ]] || fail "$cause"
	skips addon/kube-proxy || run_kubeadm init phase addon kube-proxy
}

# The snapshot is plain, and holds every Secret. It stays only over a restart, which ends this script with a signal.
tidy_after_failure() {
	stop_listening
	[[ -s $state/failed ]] || return 0
	rm -rf "$inbox" "$folder/handover.key"
	# The kubelet would go on trying the pod.
	if [[ -e $kubernetes/manifests/planctl-restore.yaml ]]; then
		rm -f "$kubernetes/manifests/planctl-restore.yaml"
		systemctl stop kubelet
	fi
}

restore_cluster() {
	refuse_second_cluster
	check_machine
	note waiting "$device" "$address"
	start_keepalived
	mkdir -p "$inbox" && chmod 700 "$inbox"
	await_backup
	note started "$device" "$address"
	rm -f "$folder"/handover.{key,client}
	start_lone_kubelet
	restore_etcd
	run_kubeadm init phase certs all
	run_kubeadm init phase etcd local
	run_kubeadm init phase control-plane apiserver
	delete_old_node
	run_init
}

mark_restored() { write_admin_pem && patch_node "{\"annotations\":{\"$RESTORED_MARK\":\"$NONCE\"}}" && [[ $answer ]]; }

trap tidy_after_failure EXIT
