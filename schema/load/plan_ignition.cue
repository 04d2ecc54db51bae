package schema

#Machine: {
	// The Ignition or Butane config that planctl adds to. Without one, it is the role's file of the assets.
	ignition?: #File
	// Files to write on the first boot.
	files?: [...#NodeFile] @want(a list such as [{path: "/etc/motd", content: "hello"}])
	// systemd units to write, change or enable on the first boot.
	units?: [...#Unit] @want(a list such as [{name: "hello.service", source: "hello.service"}])
}

#NodeFile: {
	path!: #Text
	// Give one of content and source.
	content?: string
	source?:  #File
	// The default is "0644", or "0600" for a source that is encrypted or a secret.
	mode?: string & =~"^0?[0-7]{3}$" @want(an octal mode in double quotes such as "0644")
}

#Unit: {
	name!: #Text
	// Give content or source, or neither for a unit that the image has.
	content?: string
	source?:  #File
	// Write the text to this drop-in of the unit, in place of the unit itself.
	dropIn?: string & =~"^[^/]+\\.conf$" @want(a file name that ends in .conf)
	// The default is true, but a drop-in leaves the unit as it is.
	enabled?: bool
}
