package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/daemon"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

const (
	// firstAnswerLimit is how long a daemon that has never answered may be restarting, rather than be the wrong one.
	firstAnswerLimit = time.Minute
	answerLimit      = 30 * time.Second

	// The daemon is asked after a share of the time waited so far.
	askShare    = 10
	shortestAsk = 50 * time.Millisecond
	longestAsk  = 2 * time.Second
)

func newWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait [DIR] --server URL",
		Short: "Wait until a daemon has converged at the checkout's commit",
		Long: `Asks a daemon until it has converged at the commit that is checked out in DIR, or at a later
one. Outside a checkout, it waits for the newest plans that the daemon can read now. It needs
no cloud credentials, and outlasts a restart of the daemon.

It ends when all that is left needs a person, or waits for a window, a freeze or a soak that
lasts beyond --timeout. The daemon goes on whatever becomes of this command.

Exit status: 0 converged, 1 held or unfinished, 2 error.`,
		Example: `  git push && planctl wait --server http://127.0.0.1:9464
  planctl wait --server https://planctl.example.com --token-file token --selector stage=dev`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	client := addClient(cmd, "`URL` of the daemon's status page")
	output, selected := addOutput(cmd), addSelection(cmd)
	timeout := addPeriod(cmd, "timeout", 30*time.Minute, "how long to wait")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if client.URL == "" {
			return errors.New("give the daemon's --server URL, such as http://127.0.0.1:9464")
		}
		checkout, err := readCheckout(dirArgument(args))
		if err != nil {
			return err
		}
		w := waiter{ask: client.Ask, checkout: checkout, timeout: timeout.Duration, stderr: cmd.ErrOrStderr()}
		answer, err := w.wait(cmd.Context(), daemon.Question{Commit: checkout.commit, Selection: *selected})
		if err != nil {
			return err
		}
		if err := show(cmd, output, answer, func(colour bool) string { return answer.Text(colour, checkout.commit) }); err != nil {
			return err
		}
		return landing(answer)
	}
	return cmd
}

// landing is the exit status of wait.
func landing(answer report.Answer) error {
	switch {
	case answer.Outcome == report.Converged:
		return nil
	case answer.Outcome == report.Failed || !answer.Reached && answer.Source.Error != "":
		return errReported
	}
	return errUnfinished
}

// A waiter asks a daemon one question, again and again.
type waiter struct {
	ask      func(context.Context, daemon.Question) (report.Answer, error)
	checkout checkout
	timeout  time.Duration
	stderr   io.Writer
}

// wait returns the last answer, or an error if the daemon gives none in the end.
func (w waiter) wait(parent context.Context, question daemon.Question) (report.Answer, error) {
	ctx, cancel := context.WithTimeout(parent, w.timeout)
	defer cancel()
	started, progress := time.Now(), report.WaitProgress{Out: w.stderr}
	var last report.Answer
	silence := errors.New("the daemon has not answered in time")
	for answered, warned := false, false; ctx.Err() == nil; pause(ctx, min(max(time.Since(started)/askShare, shortestAsk), longestAsk)) {
		question.Waited = time.Since(started)
		answer, err := w.askOnce(ctx, question)
		switch {
		case err != nil && ctx.Err() != nil:
			continue
		case err != nil && !answered && (!daemon.Unreachable(err) || question.Waited >= firstAnswerLimit):
			return last, err
		case err != nil:
			silence = err
			progress.Status("asking again: "+err.Error(), question.Waited)
			continue
		}
		if !warned && (answer.Reached || answer.Lacks) {
			warned = true
			fmt.Fprint(w.stderr, w.checkout.warning(ctx, answer))
		}
		if answer.Lacks {
			answer.Reason += "; " + w.checkout.whereabouts()
		}
		last, silence, answered = answer, nil, true
		if answer.Outcome != report.Pending {
			return answer, nil
		}
		if rest := answer.Until.Sub(answer.Time); !answer.Until.IsZero() && rest > w.timeout-time.Since(started) {
			fmt.Fprintf(w.stderr, "Nothing is due for %s, which is beyond --timeout. The daemon goes on then.\n", rest.Round(time.Second))
			return answer, nil
		}
		progress.Answer(answer, question.Waited)
	}
	if silence == nil && parent.Err() == nil {
		fmt.Fprintf(w.stderr, "Stopped by --timeout after %s. The daemon goes on.\n", w.timeout)
	}
	return last, silence
}

func (w waiter) askOnce(ctx context.Context, question daemon.Question) (report.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	return w.ask(ctx, question)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
