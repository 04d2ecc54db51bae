package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// In these documents a number that is unknown is nil, and left out of the JSON.

// A usageDocument is what a cluster takes of one site.
type usageDocument struct {
	Site      string `json:"site"`
	Cores     *int   `json:"cores,omitempty"`
	MemoryMiB *int   `json:"memoryMiB,omitempty"`
	DiskGiB   *int   `json:"diskGiB,omitempty"`
}

// A usageChangeDocument is what the whole change does to one site.
type usageChangeDocument struct {
	Site      string      `json:"site"`
	Cores     totalChange `json:"cores"`
	MemoryMiB totalChange `json:"memoryMiB"`
	DiskGiB   totalChange `json:"diskGiB"`
}

type totalChange struct {
	Before *int `json:"before,omitempty"`
	After  *int `json:"after,omitempty"`
	Change *int `json:"change,omitempty"`
}

func valueOf(total planner.Total) *int {
	if n, known := total.Value(); known {
		return &n
	}
	return nil
}

// usageOf does not go by an observation that is no longer current.
func usageOf(c reconcile.ClusterReport) []planner.Usage {
	if c.Observed {
		return c.Usage
	}
	usages := []planner.Usage{planner.UnknownUsage(c.Cluster, c.Site)}
	for _, usage := range c.Usage {
		usages = append(usages, planner.UnknownUsage(c.Cluster, usage.Site))
	}
	return usages
}

// documentUsage leaves out the sites of which the cluster takes nothing.
func documentUsage(c reconcile.ClusterReport) []usageDocument {
	documents := []usageDocument{}
	for _, usage := range planner.BySite(usageOf(c)) {
		if now := usage.Now; !now.Equal(planner.Totals{}) {
			documents = append(documents, usageDocument{usage.Site, valueOf(now.Cores), valueOf(now.MemoryMiB), valueOf(now.DiskGiB)})
		}
	}
	return documents
}

// usageChanges leaves out the sites that are known not to change.
func usageChanges(usages []planner.Usage) []usageChangeDocument {
	between := func(before, after planner.Total) totalChange {
		return totalChange{valueOf(before), valueOf(after), valueOf(after.Minus(before))}
	}
	documents := []usageChangeDocument{}
	for _, usage := range planner.BySite(usages) {
		if now, after := usage.Now, usage.After; !now.Equal(after) {
			documents = append(documents, usageChangeDocument{
				usage.Site, between(now.Cores, after.Cores), between(now.MemoryMiB, after.MemoryMiB), between(now.DiskGiB, after.DiskGiB),
			})
		}
	}
	return documents
}

func (r Result) usageChanges() []usageChangeDocument {
	var usages []planner.Usage
	for _, cluster := range r.Report.Clusters {
		usages = append(usages, usageOf(cluster)...)
	}
	return usageChanges(usages)
}

// A unit is what a number is shown in, and how many of the number make one.
type unit struct {
	suffix string
	per    float64
}

var inCores, mibInGiB, inGiB = unit{"", 1}, unit{" GiB", 1024}, unit{" GiB", 1}

// number has enough digits to show one MiB.
func (u unit) number(n int) string {
	return strconv.FormatFloat(math.Round(float64(n)/u.per*1000)/1000, 'f', -1, 64)
}

func (u unit) amount(n *int) string {
	if n == nil {
		return "unknown"
	}
	return u.number(*n) + u.suffix
}

func (u unit) change(c totalChange) string {
	switch {
	case c.Before == nil && c.After == nil && c.Change == nil:
		return "unknown"
	case c.Change == nil:
		return u.amount(c.Before) + " -> " + u.amount(c.After)
	case *c.Change == 0:
		return "unchanged"
	}
	difference := u.number(*c.Change)
	if *c.Change > 0 {
		difference = "+" + difference
	}
	if c.Before == nil {
		return difference + u.suffix + " (total unknown)"
	}
	return fmt.Sprintf("%s -> %s (%s)", u.number(*c.Before), u.amount(c.After), difference)
}

func (d usageChangeDocument) String() string {
	return fmt.Sprintf("site %s: cores %s, memory %s, disk %s", d.Site, inCores.change(d.Cores), mibInGiB.change(d.MemoryMiB), inGiB.change(d.DiskGiB))
}

// String is for the status page too.
func (d usageDocument) String() string {
	return fmt.Sprintf("cores %s, memory %s, disk %s", inCores.amount(d.Cores), mibInGiB.amount(d.MemoryMiB), inGiB.amount(d.DiskGiB))
}

func writeUsage(p *printer, usages []usageDocument) {
	for _, usage := range usages {
		p.line(plain, "  uses on %s: %s", usage.Site, usage)
	}
}

func writeUsageChanges(p *printer, changes []usageChangeDocument) {
	for _, change := range changes {
		p.line(plain, "%s", change)
	}
}

func writeMarkdownUsageChanges(p *printer, changes []usageChangeDocument) {
	if len(changes) > 0 {
		p.blank()
	}
	for _, change := range changes {
		p.line(plain, "- %s", code(change.String()))
	}
}
