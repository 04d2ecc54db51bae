package schema

#Cluster: dns?: #DNS

#DNS: {
	// The cluster's names lie under CLUSTER.DOMAIN. Unstated, it is the zone.
	domain?: #Text
	// A Designate zone of the project, to which planctl writes the records.
	zone?: #Text
	ttl?:  *300 | int & >=1 & <=604800 @want(a whole number of seconds from 1 to 604800)
}
