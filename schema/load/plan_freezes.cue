package schema

// Whole days on which no disruptive step starts.
#Fleet: freezes?: [...#Freeze] @want(a list of freezes such as [{from: "2026-12-20", to: "2027-01-02"}])

#Freeze: {
	from!: string @want(a date such as "2026-12-20")
	// The last day, which is included. Without it, the freeze lasts one day.
	to?:       string         @want(a date such as "2027-01-02")
	timeZone?: *"UTC" | #Text @want(a time zone such as "Europe/Berlin")
	reason?:   #Text
}
