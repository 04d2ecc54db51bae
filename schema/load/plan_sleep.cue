package schema

// When the cluster is powered off, as with state: "stopped".
#Cluster: sleep?: [...#Window]
