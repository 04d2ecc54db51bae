package planner

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A Total is a sum of quantities.
type Total struct {
	known int
	// unknown counts the parts that cannot be told, by name. Those that cancel out are not in it.
	unknown map[string]int
}

// Value returns the sum, and whether all of it is known.
func (t Total) Value() (n int, known bool) { return t.known, len(t.unknown) == 0 }

// Minus returns a difference, which is known if both totals have the same unknown parts.
func (t Total) Minus(other Total) (difference Total) {
	difference.addTotal(t, 1)
	difference.addTotal(other, -1)
	return difference
}

// Equal reports whether two totals are known to be the same.
func (t Total) Equal(other Total) bool {
	n, known := t.Minus(other).Value()
	return known && n == 0
}

func (t *Total) add(q providers.Quantity, times int) {
	t.known += q.N * times
	if q.Unknown == "" {
		return
	}
	if t.unknown == nil {
		t.unknown = map[string]int{}
	}
	t.unknown[q.Unknown] += times
	if t.unknown[q.Unknown] == 0 {
		delete(t.unknown, q.Unknown)
	}
}

func (t *Total) addTotal(other Total, times int) {
	t.known += other.known * times
	for name, n := range other.unknown {
		t.add(providers.Quantity{Unknown: name}, n*times)
	}
}

// Totals are a sum of sizes.
type Totals struct{ Cores, MemoryMiB, DiskGiB Total }

// Equal reports whether two sums are known to be the same.
func (t Totals) Equal(other Totals) bool {
	return t.Cores.Equal(other.Cores) && t.MemoryMiB.Equal(other.MemoryMiB) && t.DiskGiB.Equal(other.DiskGiB)
}

func (t *Totals) add(size providers.Size, times int) {
	t.Cores.add(size.Cores, times)
	t.MemoryMiB.add(size.MemoryMiB, times)
	t.DiskGiB.add(size.DiskGiB, times)
}

func (t *Totals) addTotals(other Totals) {
	t.Cores.addTotal(other.Cores, 1)
	t.MemoryMiB.addTotal(other.MemoryMiB, 1)
	t.DiskGiB.addTotal(other.DiskGiB, 1)
}

// A Usage is what VMs and their disks take of one site.
type Usage struct {
	Site string
	// Now is what they take, and After what they will once every action is done, held or not.
	Now, After Totals
}

// UnknownUsage is that of a cluster on a site where it cannot be observed. It is taken to stay as it is.
func UnknownUsage(cluster, site string) Usage {
	var unknown Totals
	unknown.add(providers.UnknownSize("cluster "+cluster), 1)
	return Usage{Site: site, Now: unknown, After: unknown}
}

// BySite sums usages for each site, in the order of their names.
func BySite(usages []Usage) (sums []Usage) {
	for _, usage := range usages {
		i, found := slices.BinarySearchFunc(sums, usage.Site, func(u Usage, site string) int { return strings.Compare(u.Site, site) })
		if !found {
			sums = slices.Insert(sums, i, Usage{Site: usage.Site})
		}
		sums[i].Now.addTotals(usage.Now)
		sums[i].After.addTotals(usage.After)
	}
	return sums
}
