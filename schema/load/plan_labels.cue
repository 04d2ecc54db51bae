package schema

// Your own words for the cluster, which --selector matches. They reach no site and no node.
#Cluster: labels?: [string]: string
