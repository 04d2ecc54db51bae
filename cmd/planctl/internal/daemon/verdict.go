package daemon

import "github.com/planctl/planctl/cmd/planctl/internal/report"

// verdict judges the last revision that was read, for the named clusters or, with nil, for all.
func (d *Daemon) verdict(s state, only []string) report.Verdict {
	return report.Judge(s.revision, d.engine.Report(), report.VerdictOptions{Only: only, DryRun: d.options.DryRun})
}
