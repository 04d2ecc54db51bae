package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// width returns the width of a terminal that can be redrawn, and 0 for anything else.
func width(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return cmp.Or(columns, 80)
}

func colour(w io.Writer) bool { return width(w) > 0 && os.Getenv("NO_COLOR") == "" }

// ask puts a question to the person at the terminal. Only a yes is a yes.
func ask(cmd *cobra.Command, question string) (yes bool, err error) {
	in, ok := cmd.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(in.Fd())) {
		return false, errors.New("stdin is not a terminal, so there is nobody to ask: pass --yes to go ahead")
	}
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // The end of input is no yes.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-cmd.Context().Done():
		fmt.Fprintln(cmd.ErrOrStderr())
		return false, nil
	}
}

// confirm returns errUnfinished unless the person says yes.
func confirm(cmd *cobra.Command, question string) error {
	yes, err := ask(cmd, question)
	if err == nil && !yes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was changed.")
		return errUnfinished
	}
	return err
}

// announceStop says why the command outlives a signal. Call its result when work is over.
func announceStop(cmd *cobra.Command) (done func() bool) {
	return context.AfterFunc(cmd.Context(), func() {
		fmt.Fprintln(cmd.ErrOrStderr(), "\nStopping once the writes in progress have finished. A second signal stops at once.")
	})
}
