package schema

// Kubernetes' cluster-autoscaler picks the number of these workers, in place of replicas.
#NodeSet: autoscale?: #Autoscale

#Autoscale: {
	min!: int & >=0 & <=5000 @want(a whole number from 0 to 5000)
	max!: int & >=1 & <=5000 @want(a whole number from 1 to 5000)
}
