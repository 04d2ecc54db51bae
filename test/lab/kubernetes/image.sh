#!/usr/bin/env bash
# Builds a cloud-init disk image on which kubeadm works without a network.
# Needs root on Debian 12 (amd64), Go and micromamba. README.md has the details.
set -euo pipefail

SELF=$(realpath "$0")
CACHE=$(realpath -m "${KUBE_LAB_CACHE:-${TMPDIR:-/tmp}/kubernetes-lab-cache}")
COREDNS=v1.12.1 # one build serves under every tag
PACKAGES=(
	systemd-sysv systemd-resolved udev dbus kmod procps iproute2 iptables conntrack ethtool socat
	cloud-init cloud-guest-utils fdisk e2fsprogs openssh-server sudo curl ca-certificates
	containerd runc containernetworking-plugins busybox-static keepalived haproxy
)

die() {
	echo "image.sh: $*" >&2
	exit 1
}

# put FILE [MODE] writes standard input to a file, and makes its folder.
put() { install -D -m "${2:-644}" /dev/stdin "$1"; }

# cached NAME FUNCTION ARGUMENT... runs the function in an empty folder, once.
cached() {
	local dir=$CACHE/parts/$1 began=$SECONDS
	[[ ! -d $dir ]] || return 0
	rm -rf --one-file-system "$dir.new"
	mkdir -p "$dir.new"
	(cd "$dir.new" && "${@:2}") >&2
	mv "$dir.new" "$dir"
	echo "image.sh: $1 took $((SECONDS - began)) s" >&2
}

# digest FUNCTION... names a part after the code that makes it.
digest() { { declare -f "$@" && echo "${PACKAGES[*]}"; } | sha256sum | cut -c1-8; }

fetch_kubernetes() {
	micromamba create -q -y -p "$PWD/env" -c conda-forge --no-deps kubernetes-{server,node,client}="$1"
	cp env/bin/{kubeadm,kubelet,kubectl,kube-{apiserver,controller-manager,scheduler,proxy}} .
	rm -rf env
}

go_build() { CGO_ENABLED=0 GOWORK=off go build -mod=mod -trimpath -ldflags='-s -w' -o "$@"; }

# The packaged etcd is 3.4, which lacks flags and health paths that kubeadm uses.
build_etcd() {
	go mod init lab
	go mod edit -require="go.etcd.io/etcd/server/v3@v$1" -require="go.etcd.io/etcd/etcdctl/v3@v$1" \
		-require="go.etcd.io/etcd/etcdutl/v3@v$1"
	go_build etcd go.etcd.io/etcd/server/v3
	go_build etcdctl go.etcd.io/etcd/etcdctl/v3
	go_build etcdutl go.etcd.io/etcd/etcdutl/v3
}

# CoreDNS with the plugins of kubeadm's Corefile only.
build_coredns() {
	go mod init lab
	go mod edit -require="github.com/coredns/coredns@$1"
	{
		echo 'package main; import "github.com/coredns/coredns/coremain"'
		printf 'import _ "github.com/coredns/coredns/plugin/%s"\n' \
			cache errors forward health kubernetes loadbalance loop metrics ready reload
		echo 'func main() { coremain.Run() }'
	} >main.go
	go_build coredns .
}

# Debian from the host's own apt sources. The kernel is unpacked, never installed.
build_debian() {
	local kernel deb
	# shellcheck disable=SC2016 # apt's own placeholders
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Origin: Debian' 'Identifier: Packages' | sort -u >sources.list
	apt-config dump --no-empty Acquire::{http,https,Check-Valid-Until,Check-Date} >apt.conf
	unshare --mount --pid --fork --uts --ipc --mount-proc mmdebstrap --quiet --mode=root \
		--variant=apt --include="${PACKAGES[*]}" --aptopt="$PWD/apt.conf" \
		--dpkgopt='path-exclude=/usr/share/'{doc,man,locale,i18n}'/*' --dpkgopt=force-unsafe-io \
		bookworm root sources.list
	rm -f root/etc/apt/{sources.list,sources.list.d/*,apt.conf.d/99mmdebstrap} root/etc/ssh/ssh_host_*

	kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ && !n++ {print $2}')
	apt-get download -qq -o APT::Sandbox::User=root "$kernel"
	for deb in *.deb; do dpkg-deb -x "$deb" kernel; done
	cp -a kernel/lib/modules root/usr/lib/
	cp kernel/boot/config-* root/boot/
	cp kernel/boot/vmlinuz-* vmlinuz
	depmod -b root "${kernel#linux-image-}"
	rm -r kernel ./*.deb sources.list apt.conf
}

# The BIOS reads slowly, so the initramfs holds only busybox and the disk's drivers.
make_initrd() {
	local module
	mkdir -p initrd/{debug,dev,proc,root}
	install -D root/bin/busybox initrd/bin/busybox
	put initrd/init 755 <<-'INIT'
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		mount -t devtmpfs dev /dev
		mount -t proc proc /proc
		# Each switch of process empties QEMU's caches: use long time slices and coarse timers.
		mount -t debugfs debug /debug
		echo NO_WAKEUP_PREEMPTION >/debug/sched/features
		echo 200000000 >/debug/sched/latency_ns
		echo 40000000 >/debug/sched/min_granularity_ns
		echo 20000000 >/proc/1/timerslack_ns
		for module in $(cat /modules); do insmod "$module"; done
		until mount -t ext4 -o noatime "$(findfs LABEL=root)" /root; do sleep 1; done
		mount --move /dev /root/dev
		umount /debug /proc
		exec switch_root /root "${lab_init:-/sbin/init}"
	INIT
	modprobe -d root -S "$(ls root/lib/modules)" -C /dev/null --show-depends -a virtio_pci virtio_blk |
		awk '!seen[$2]++ {print $2}' | while read -r module; do
		cp "$module" initrd/
		echo "/${module##*/}"
	done >initrd/modules
	(cd initrd && find . | cpio --quiet -o -H newc) >initrd.img
}

# blob FILE TYPE moves a file into the OCI layout and prints the fields of its descriptor.
blob() {
	local sum
	sum=$(sha256sum "$1" | cut -d' ' -f1)
	printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d' "$2" "$sum" "$(stat -c %s "$1")"
	mv "$1" "oci/blobs/sha256/$sum"
}

layer() {
	tar -c --sort=name --mtime=@0 --owner=0 --group=0 -f layer.tar -C "$1" .
	blob layer.tar layer.v1.tar
}

# What all container images share: busybox, libc and the programs that kube-proxy calls.
base_layer() {
	local name
	mkdir -p base/{etc,tmp,usr/{bin,sbin,lib,lib64}}
	ln -s usr/{bin,sbin,lib,lib64} base/
	# shellcheck disable=SC2016 # expanded in the chroot
	chroot root sh -c 'set -- /usr/sbin/xtables-nft-multi /usr/sbin/conntrack /usr/lib/*/xtables/*
		echo "$@" /usr/bin/busybox /etc/protocols $(ldd "$@" | grep -o "[[:space:]]/[^ ]*" | sort -u) |
			xargs tar -ch 2>/dev/null' | tar -x --keep-directory-symlink -C base
	for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "base/usr/sbin/$name"; done
	for name in $(base/bin/busybox --list); do [[ -e base/bin/$name ]] || ln -s busybox "base/bin/$name"; done
	layer base
}

# container NAME ENTRYPOINT [PROGRAM...] adds an image to the OCI layout.
container() {
	local layers="{$base}" ids
	if grep -qsF "\"$1\"" manifests; then return; fi
	if (($# > 2)); then
		rm -rf top
		install -D -t top/usr/local/bin "${@:3}"
		layers+=",{$(layer top)}"
	fi
	ids=$(grep -o '"sha256:[0-9a-f]*"' <<<"$layers" | paste -sd,)
	cat >config.json <<-JSON
		{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":[$ids]},
		"config":{"Entrypoint":[$2],"Labels":{"lab.name":"$1"},
		"Env":["PATH=/usr/local/bin:/usr/sbin:/usr/bin","GOGC=300"]}}
	JSON
	echo "{\"schemaVersion\":2,\"mediaType\":\"application/vnd.oci.image.manifest.v1+json\",
		\"config\":{$(blob config.json config.v1+json)},\"layers\":[$layers]}" >manifest.json
	echo "{$(blob manifest.json manifest.v1+json),\"annotations\":{\"io.containerd.image.name\":\"$1\"}}" >>manifests
}

# Sets the versions that kubeadm asks for. The guest checks them in bake.
companions() {
	case $1 in
	1.33.4) etcd=3.5.21 coredns=v1.12.0 pause=3.10 ;;
	1.34.3) etcd=3.6.5 coredns=v1.12.1 pause=3.10.1 ;;
	*) die "add Kubernetes $1 to the function companions" ;;
	esac
}

make_containers() {
	local base version name etcd coredns pause programs
	mkdir -p oci/blobs/sha256
	base=$(base_layer)
	container lab.invalid/busybox:1 ''
	for version; do
		companions "$version"
		container "registry.k8s.io/pause:$pause" '"sleep","inf"'
		programs=("$CACHE/parts/etcd-$etcd-$(digest build_etcd)"/etcd{,ctl,utl})
		# The registry's images of etcd 3.5 have no etcdutl.
		[[ $etcd != 3.5.* ]] || unset 'programs[2]'
		container "registry.k8s.io/etcd:$etcd-0" '' "${programs[@]}"
		container "registry.k8s.io/coredns/coredns:$coredns" '"coredns"' "$CACHE/parts/coredns-$COREDNS/coredns"
		for name in kube-{apiserver,controller-manager,scheduler,proxy}; do
			container "registry.k8s.io/$name:v$version" '' "$CACHE/parts/kubernetes-$version/$name"
		done
	done
	echo '{"imageLayoutVersion":"1.0.0"}' >oci/oci-layout
	echo "{\"schemaVersion\":2,\"manifests\":[$(paste -sd, manifests)]}" >oci/index.json
	tar -cf containers.tar -C oci oci-layout index.json blobs
}

configure() {
	local etcd coredns pause unit
	companions "$1"
	install -t root/usr/bin "$CACHE/parts/kubernetes-$1"/kube{adm,let,ctl}
	echo "v$1" >root/etc/kubernetes-version
	echo 'LABEL=root / ext4 noatime 0 0' >root/etc/fstab
	echo localhost >root/etc/hostname
	echo '127.0.0.1 localhost' >root/etc/hosts
	: >root/etc/machine-id
	rm -f root/var/lib/dbus/machine-id
	ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
	printf '%s\n' '[Resolve]' LLMNR=no MulticastDNS=no FallbackDNS= | put root/etc/systemd/resolved.conf.d/lab.conf
	printf '%s\n' overlay br_netfilter | put root/etc/modules-load.d/kubernetes.conf
	printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables | put root/etc/sysctl.d/kubernetes.conf

	# Only datasources on a local disk, so no metadata address is ever probed.
	put root/etc/cloud/cloud.cfg.d/99-lab.cfg <<-'CONF'
		datasource_list: [NoCloud, ConfigDrive]
		ssh_genkeytypes: [ed25519]
		system_info:
		  network: {renderers: [networkd], activators: [networkd]}
	CONF
	# Modules that need a network or absent software only cost time.
	sed -Ei '/^ *- (apt-.*|byobu|chef|fan|grub-dpkg|keyboard|landscape|locale|lxd|mcollective|puppet|.*rmc.*|rightscale.*|salt-minion|snap|ssh-import-id|.*fingerprints|keys-to-console)$/d' \
		root/etc/cloud/cloud.cfg

	# Pollers, kubeadm above all, must not starve the pods that they wait for.
	printf '%s\n' '[Slice]' CPUWeight=40 | put root/etc/systemd/system/system.slice.d/lab.conf
	printf '%s\n' '[Service]' CPUWeight=20 | put root/etc/systemd/system/cloud-final.service.d/lab.conf
	printf '%s\n' '[Manager]' DefaultEnvironment=GOGC=300 DefaultTimeoutStartSec=10min |
		put root/etc/systemd/system.conf.d/lab.conf
	printf '%s\n' '[Journal]' Storage=volatile Compress=no | put root/etc/systemd/journald.conf.d/lab.conf

	mkdir -p root/opt/cni root/etc/{cni/net.d,kubernetes/manifests}
	cp -a root/usr/lib/cni root/opt/cni/bin
	rm -r root/usr/lib/cni
	put root/etc/containerd/config.toml <<-CONF
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "registry.k8s.io/pause:$pause"
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options = { SystemdCgroup = true }
	CONF
	put root/etc/systemd/system/kubelet.service <<-'UNIT'
		[Unit]
		After=containerd.service network-online.target
		Wants=network-online.target
		ConditionPathExists=/var/lib/kubelet/config.yaml
		StartLimitIntervalSec=0
		[Service]
		EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
		EnvironmentFile=-/etc/default/kubelet
		ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --housekeeping-interval=60s \
		  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
		  --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
		Restart=always
		RestartSec=10
		[Install]
		WantedBy=multi-user.target
	UNIT
	for unit in kubelet systemd-networkd; do chroot root systemctl -q enable "$unit"; done
	# planctl installs these two where an image lacks them, which takes a way out.
	chroot root systemctl -q disable keepalived haproxy
	for unit in {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer \
		{e2scrub_reap,getty-static,getty@tty1}.service; do
		ln -s /dev/null "root/etc/systemd/system/$unit"
	done
}

# A FAT boot partition at 1 MiB and ext4 at 33 MiB. Nothing is mounted.
make_disk() {
	# norandmaps lets QEMU reuse its translation of a program. The rest spares it work, or keeps
	# the kernel from distrusting a clock that stalls with the host.
	cat >syslinux.cfg <<-CFG
		DEFAULT lab
		LABEL lab
		LINUX vmlinuz
		INITRD initrd.img
		APPEND console=ttyS0 quiet norandmaps nokaslr no5lvl mitigations=off init_on_alloc=0 audit=0 apparmor=0 cryptomgr.notests no_timer_check tsc=reliable nowatchdog preempt=none psi=0 selinux=0
	CFG
	mkfs.vfat -C boot.fat 32768 >/dev/null
	mcopy -i boot.fat syslinux.cfg vmlinuz initrd.img ::
	syslinux --install boot.fat
	truncate -s 6G disk.raw
	printf '%s\n' '1MiB,32MiB,e,*' '33MiB,,L' | sfdisk -q disk.raw
	dd if=/usr/lib/syslinux/mbr/mbr.bin of=disk.raw conv=notrunc status=none
	dd if=boot.fat of=disk.raw bs=1M seek=1 conv=notrunc status=none
	mke2fs -q -t ext4 -L root -d root -E offset=$((33 << 20)),lazy_itable_init=0 disk.raw 6111M
}

# containerd and kubeadm never run on the host: a guest without a network unpacks the images.
bake() {
	put root/bake 755 <<-'BAKE'
		#!/bin/sh
		export PATH=/usr/sbin:/usr/bin GOGC=1000
		mount -t proc proc /proc
		mount -t sysfs sys /sys
		mount -t cgroup2 cgroup /sys/fs/cgroup
		mount -t tmpfs run /run
		hostname bake
		modprobe overlay
		containerd -l error &
		until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
		ctr -n k8s.io images import /dev/vdb && ctr -n k8s.io images list -q >/run/have &&
			kubeadm config images list --kubernetes-version "$(cat /etc/kubernetes-version)" >/run/want &&
			! grep -vxFf /run/have /run/want && echo BAKED
		kill $!
		wait
		rm /bake
		sync
		echo u >/proc/sysrq-trigger
		sleep 2
		busybox reboot -f
	BAKE
	make_disk
	timeout 1800 qemu-system-x86_64 -accel tcg -M q35 -m 2048 -nodefaults -display none -no-reboot \
		-serial file:bake.log -kernel vmlinuz -initrd initrd.img \
		-append 'console=ttyS0 quiet mitigations=off init_on_alloc=0 no_timer_check tsc=reliable preempt=none panic=-1 lab_init=/bake' \
		-drive file=disk.raw,format=raw,if=virtio,cache=unsafe \
		-drive file=containers.tar,format=raw,if=virtio,readonly=on </dev/null
	grep -q ^BAKED bake.log || die "the guest lacks images that kubeadm wants: $(tail -n 20 bake.log)"
}

build_image() {
	cp -a "$CACHE/parts/debian-$(digest build_debian)"/{root,vmlinuz} .
	make_initrd
	make_containers "$@"
	configure "$1"
	bake
	qemu-img convert -f raw -O qcow2 disk.raw node.qcow2
	find . -mindepth 1 -maxdepth 1 ! -name node.qcow2 -exec rm -rf {} +
}

main() {
	local version etcd coredns pause name part
	if [[ ${1:-} == install ]]; then
		DEBIAN_FRONTEND=noninteractive exec apt-get install -y --no-install-recommends \
			--no-upgrade -o DPkg::Lock::Timeout=900 mmdebstrap genisoimage openssh-client \
			qemu-system-x86 qemu-utils syslinux syslinux-common mtools dosfstools e2fsprogs fdisk cpio kmod
	fi
	[[ ${1:-} == [0-9]* ]] || die "usage: image.sh install | VERSION [OTHER_VERSION...]"
	for version; do companions "$version"; done
	mkdir -p "$CACHE/parts"
	exec 9>"$CACHE/lock"
	flock 9

	for version; do
		companions "$version"
		cached "kubernetes-$version" fetch_kubernetes "$version"
		cached "etcd-$etcd-$(digest build_etcd)" build_etcd "$etcd"
	done
	cached "coredns-$COREDNS" build_coredns "$COREDNS"
	cached "debian-$(digest build_debian)" build_debian
	name=node-$(tr ' ' + <<<"$*")
	part=$name-$(sha256sum "$SELF" | cut -c1-8)
	cached "$part" build_image "$@"
	ln -f "$CACHE/parts/$part/node.qcow2" "$CACHE/$name.qcow2"
	find "$CACHE/parts" -maxdepth 1 -name "$name-*" ! -name "$part" -exec rm -rf {} +
	echo "$CACHE/$name.qcow2"
}

main "$@"
