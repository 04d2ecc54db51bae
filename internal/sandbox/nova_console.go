package sandbox

import (
	"regexp"
	"strings"
)

// SetConsole replaces what the one server with that name or ID has printed.
func (c *Cloud) SetConsole(nameOrID, text string) error {
	return c.changeServer(nameOrID, func(s *server) { s.console = text })
}

// controlCharacters are those that Nova takes out of a console log.
var controlCharacters = regexp.MustCompile(`[\x00-\x08\x0B-\x1F]`)

func (q *call) consoleOutput(s *server) (any, error) {
	in := struct{ Length int }{-1}
	switch err := q.decode("os-getConsoleOutput", &in); {
	case err != nil:
		return nil, err
	case s.task == "scheduling":
		return nil, fail(409, "Instance %s is not ready", s.ID)
	case q.opts.Quirks.NoConsole:
		return nil, fail(501, "The requested functionality is not supported.")
	}
	lines := strings.Split(s.console, "\n")
	if in.Length >= 0 {
		lines = lines[max(0, len(lines)-in.Length):]
	}
	q.out.status = 200
	return object{"output": controlCharacters.ReplaceAllString(strings.Join(lines, "\n"), "")}, nil
}
