package child

// ownProgram gives the program that is running, even once an upgrade has replaced its file.
func ownProgram() func() (string, error) {
	return func() (string, error) { return "/proc/self/exe", nil }
}
