package schema

#Machine: {
	// Public keys, as lines of authorized_keys. An entry may hold several lines.
	sshKeys?: [...string] @want(a list of public keys such as ["ssh-ed25519 AAAA..."])
}
