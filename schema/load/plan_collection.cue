package schema

#Plan: collection?: [string]: #Collection

// A folder of templates, in another Git repository or in this one.
#Collection: {
	git?: #Text @want(the URL of a Git repository)
	// With git, one of the two. The commit of a tag is locked in planctl.lock.
	tag?:    #Text
	commit?: =~"^[0-9a-fA-F]{40}$" @want(a full hash of 40 digits)
	// From the root of that repository or, without git, from the folder of this file.
	path?: *"." | #Text @want(the path of a folder such as "templates")
}
