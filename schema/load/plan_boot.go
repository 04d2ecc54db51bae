package load

// decodeBoot reads the format of a set's boot data, and the user's own config in that format.
func decodeBoot(p *setPlan) { decodeIgnition(p) }
