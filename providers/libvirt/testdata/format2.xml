<domain type="kvm">
  <name>edge-ctlplane-0</name>
  <uuid>3b111188-bd0b-5eb0-9a87-7f86a10dd49f</uuid>
  <metadata><mark xmlns="urn:planctl:mark" version="2" fleet="acme" cluster="edge" pool="default" set="ctlplane" node="edge-ctlplane-0" role="ctlplane" birth="b1" created="1700000000"><input field="image" value="a &amp; &#34;b&#34;"></input><needs kind="image" name="00ff"></needs></mark></metadata>
  <memory unit="MiB">2048</memory>
  <vcpu>2</vcpu>
  <sysinfo type="fwcfg">
    <entry name="opt/com.coreos/config" file="/pool/edge-ctlplane-0.first_boot.b1.a6a318f1c23e.ign"></entry>
  </sysinfo>
  <os firmware="efi">
    <type arch="x86_64" machine="q35">hvm</type>
  </os>
  <features>
    <acpi></acpi>
  </features>
  <cpu mode="host-passthrough"></cpu>
  <devices>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" discard="unmap"></driver>
      <source file="/pool/edge-ctlplane-0.root.b1.a6a318f1c23e.qcow2"></source>
      <target dev="vda" bus="virtio"></target>
      <serial>root</serial>
    </disk>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" discard="unmap"></driver>
      <source file="/pool/edge-ctlplane-0.data.kept.a6a318f1c23e.qcow2"></source>
      <target dev="vdb" bus="virtio"></target>
      <serial>data</serial>
    </disk>
    <controller type="usb" model="none"></controller>
    <interface type="network">
      <mac address="52:d4:30:10:80:22"></mac>
      <source network="edge-3292ed"></source>
      <model type="virtio"></model>
    </interface>
    <interface type="bridge">
      <mac address="52:fe:a7:e6:72:d1"></mac>
      <source bridge="br1"></source>
      <model type="virtio"></model>
    </interface>
    <serial type="pty">
      <log file="/var/log/libvirt/qemu/edge-ctlplane-0-serial.log" append="on"></log>
    </serial>
    <memballoon model="none"></memballoon>
    <rng model="virtio">
      <backend model="random">/dev/urandom</backend>
    </rng>
  </devices>
</domain>
<network>
  <name>edge-3292ed</name>
  <uuid>03a76c5d-6eaa-5f41-ab22-674535bf4e6e</uuid>
  <metadata><mark xmlns="urn:planctl:mark" version="2" fleet="acme" cluster="edge" pool="default"></mark></metadata>
  <forward mode="nat"></forward>
  <bridge stp="off"></bridge>
  <domain name="edge.internal" localOnly="yes"></domain>
  <dns></dns>
  <ip address="10.0.0.1" prefix="16"></ip>
  <options xmlns="http://libvirt.org/schemas/network/dnsmasq/1.0">
    <option value="address=/apps.edge.internal/10.0.0.4"></option>
  </options>
</network>
<!-- image.00ff.2231229f9d24.claim.edge -->
