package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A series is one figure from each run.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

func (s series) String() string {
	if len(s) == 0 {
		return ""
	}
	if slices.Min(s) == slices.Max(s) {
		return number(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)))
}

// number keeps three digits, or all before the point.
func number(x float64) string {
	if math.Abs(x) >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

// A cost is what one run took.
type cost struct{ seconds, cpu, megabytes, requests float64 }

// costs holds the runs of one piece of work.
type costs struct{ seconds, cpu, megabytes, requests series }

func (c *costs) add(run cost) {
	c.seconds, c.cpu = append(c.seconds, run.seconds), append(c.cpu, run.cpu)
	c.megabytes, c.requests = append(c.megabytes, run.megabytes), append(c.requests, run.requests)
}

// A table has the figures, and then how they stand against the targets.
type table struct{ figures, targets []string }

func (t *table) figure(work, who string, c costs) {
	t.figures = append(t.figures, fmt.Sprintf("| %s | %s | %d | %v | %v | %v | %v |\n", work, who, len(c.seconds), c.seconds, c.cpu, c.megabytes, c.requests))
}

func (t *table) atMost(what string, reached, limit float64) {
	t.target(what, reached, "at most "+number(limit), reached <= limit)
}

func (t *table) atLeast(what string, reached, limit float64) {
	t.target(what, reached, "at least "+number(limit), reached >= limit)
}

func (t *table) target(what string, reached float64, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	t.targets = append(t.targets, fmt.Sprintf("| %s | %s | %s | %s |\n", what, number(reached), target, verdict))
}

func (t *table) String() string {
	if len(t.figures) == 0 {
		return ""
	}
	return "\nEach figure is the median, with the range.\n\n" +
		"| Work | Who | Runs | Seconds | CPU seconds | MB | Requests |\n|---|---|---|---|---|---|---|\n" + strings.Join(t.figures, "") +
		"\n| Measure | Reached | Target | |\n|---|---|---|---|\n" + strings.Join(t.targets, "")
}
