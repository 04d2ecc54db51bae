package schema

// The voters run a plain etcd, whose members planctl changes itself.
#Cluster: etcd?: #Etcd

#Etcd: {
	clientPort?: *2379 | int & >=1 & <=65535 @want(a port from 1 to 65535)
	peerPort?:   *2380 | int & >=1 & <=65535 @want(a port from 1 to 65535)
	// Where planctl reaches each member.
	address?: *"fixed" | "floating" @want("fixed" or "floating")
	// By node name, for a member that planctl reaches elsewhere, such as through a tunnel.
	endpoints?: [string]: =~"^([A-Za-z0-9.-]+|\\[[0-9A-Fa-f:]+\\]):[0-9]{1,5}$" @want(a host and a port such as "gateway.example.com:12379")
	// With it, members know each other as NODE.peerDomain, and not by address.
	peerDomain?: #EtcdHost
	// Whether the members speak TLS to each other. By default they do if tls is stated.
	peerTLS?: bool
	tls?: {
		ca!:   #File
		cert?: #File
		key?:  #File
		// The name to expect in every member's certificate.
		serverName?: #EtcdHost
	}
}

#EtcdHost: =~"^[A-Za-z0-9-]+(\\.[A-Za-z0-9-]+)*$" @want(a DNS name such as "etcd.example.com")
