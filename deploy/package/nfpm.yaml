# dist.sh sets the variables.
name: planctl
arch: ${ARCH}
version: ${VERSION}
maintainer: ${MAINTAINER}
section: admin
description: |
  Keep cluster VMs equal to CUE plans in Git
  planctl creates, scales and removes the VMs of Kubernetes and OpenShift
  clusters on OpenStack or libvirt.
umask: 0o022
recommends: [ca-certificates]
contents:
  - {src: "${BINARY}", dst: /usr/bin/planctl, expand: true}
  - {src: deploy/systemd/planctl.service, dst: /usr/lib/systemd/system/planctl.service}
  - {src: deploy/systemd/planctl.env, dst: /etc/planctl/planctl.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: "${STAGE}/planctl.1.gz", dst: /usr/share/man/man1/planctl.1.gz, expand: true}
  - {src: "${STAGE}/planctl.bash", dst: /usr/share/bash-completion/completions/planctl, expand: true}
  - {src: "${STAGE}/planctl.fish", dst: /usr/share/fish/vendor_completions.d/planctl.fish, expand: true}
  - {src: "${STAGE}/planctl.zsh", dst: /usr/share/zsh/vendor-completions/_planctl, expand: true, packager: deb}
  - {src: "${STAGE}/planctl.zsh", dst: /usr/share/zsh/site-functions/_planctl, expand: true, packager: rpm}
  - {src: CHANGELOG.md, dst: /usr/share/doc/planctl/CHANGELOG.md}
  - {src: docs/status.png, dst: /usr/share/doc/planctl/docs/status.png}
  - {src: "docs/start/*.md", dst: /usr/share/doc/planctl/docs/start/}
  - {src: "docs/how-to/*.md", dst: /usr/share/doc/planctl/docs/how-to/}
  - {src: "docs/reference/*.md", dst: /usr/share/doc/planctl/docs/reference/}
  - {src: "docs/development/*.md", dst: /usr/share/doc/planctl/docs/development/}
scripts:
  postinstall: deploy/package/postinstall.sh
  preremove: deploy/package/preremove.sh
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}
