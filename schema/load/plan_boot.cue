package schema

#Machine: {
	// What the image reads on its first boot. The default is "cloud-init" with cloudInit or kubeadm, and else "ignition".
	boot?: "cloud-init" | "ignition" @want("cloud-init" or "ignition")
	// The cloud-config or script that planctl adds to.
	cloudInit?: #File
	// On OpenStack, deliver the boot data on a disk as well.
	configDrive?: bool
}
