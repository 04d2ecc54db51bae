package schema

// A plan is the package "plans" of one directory, with its parents' files.
//
// planctl reads these definitions for the fields, limits and defaults of a plan.
// A field's @want ends the sentence "write ..." in the error for a wrong value.
#Plan: {
	fleet?: #Fleet
	site?: [string]:    #Site
	cluster?: [string]: #Cluster
}

#Text: string & !=""       @want(a string in double quotes that is not empty)
#File: string & !=""       @want(a path from the folder of this file, or "secret:NAME")
#Port: int & >=1 & <=65535 @want(a port from 1 to 65535)
