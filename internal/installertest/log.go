package installertest

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

const logFile = ".openshift_install.log"

var levels = []string{"trace", "debug", "info", "warning", "error", "fatal", "panic"}

// A logger writes as the installer's logrus does: unquoted lines to a stderr that is no terminal, and all levels to the file.
type logger struct {
	stderr io.Writer
	level  string
	// file is empty for the commands that keep no log.
	file string
}

func (l *logger) threshold() int {
	if strings.EqualFold(l.level, "warn") {
		return slices.Index(levels, "warning")
	}
	return slices.Index(levels, strings.ToLower(l.level))
}

func (l *logger) checkLevel() error {
	if l.threshold() < 0 {
		return fmt.Errorf("invalid log-level: not a valid logrus Level: %q", l.level)
	}
	return nil
}

func (l *logger) printf(level, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if slices.Index(levels, level) >= l.threshold() {
		for line := range strings.SplitSeq(message, "\n") {
			fmt.Fprintf(l.stderr, "level=%s msg=%s\n", level, line)
		}
	}
	if file, err := os.OpenFile(l.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err == nil {
		fmt.Fprintf(file, "time=%q level=%s msg=%q\n", time.Now().Format(time.RFC3339), level, message)
		file.Close()
	}
}
