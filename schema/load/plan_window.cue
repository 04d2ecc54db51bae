package schema

// When disruptive steps may start. A cluster's own list beats the fleet's.
#Fleet: windows?: [...#Window]
#Cluster: windows?: [...#Window]

#Window: {
	// Without it, the window opens every day.
	days?: [...string] @want(a list of days such as ["sat", "sun"])
	start!:    string         @want(a time of day such as "02:00")
	duration!: string         @want(a duration such as "4h")
	timeZone?: *"UTC" | #Text @want(a time zone such as "Europe/Berlin")
}
