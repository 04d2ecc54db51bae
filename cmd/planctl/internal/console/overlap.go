package console

// knownLines returns how many of the lines that were read have been seen. The first may have lost its beginning.
func knownLines(seen, read []string) int {
	if len(read) == 0 {
		return 0
	}
	whole, cut := overlap(seen, read), overlap(seen, read[1:])
	if cut > whole {
		return cut + 1
	}
	return whole
}

// overlap returns the length of the longest end of a with which b begins. It is Knuth, Morris and
// Pratt's search, as a log may have a million equal lines.
func overlap(a, b []string) (n int) {
	fallback := borders(b)
	for _, line := range a[max(0, len(a)-len(b)):] {
		n = extend(b, fallback, n, line)
	}
	return n
}

// periodic reports whether lines repeat themselves, so that they fit the log in more than one place.
func periodic(lines []string) bool { return 2*borders(lines)[len(lines)-1] >= len(lines) }

// borders gives, for each beginning of the lines, the length of the longest shorter one that it ends with.
func borders(lines []string) []int {
	lengths := make([]int, len(lines))
	for i := 1; i < len(lines); i++ {
		lengths[i] = extend(lines, lengths, lengths[i-1], lines[i])
	}
	return lengths
}

// extend returns how many of the lines match once next follows a match of n.
func extend(lines []string, fallback []int, n int, next string) int {
	for n > 0 && lines[n] != next {
		n = fallback[n-1]
	}
	if lines[n] == next {
		n++
	}
	return n
}
