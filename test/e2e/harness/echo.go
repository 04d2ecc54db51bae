package harness

import (
	"io"
	"strings"
)

// echoing returns a writer that passes all on to w, and each whole line to the shell's Echo.
func (s *Shell) echoing(w io.Writer) io.Writer {
	if s.Echo == nil {
		return w
	}
	return io.MultiWriter(w, &lineWriter{tell: s.Echo})
}

type lineWriter struct {
	tell    func(line string)
	pending string
}

func (w *lineWriter) Write(p []byte) (int, error) {
	lines := strings.Split(w.pending+string(p), "\n")
	w.pending = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		w.tell(line)
	}
	return len(p), nil
}
