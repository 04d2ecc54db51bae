package boot

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// A feed is a JSON document with items such as this one, at any depth:
//
//	"planctl:members:control:0": "10.0.0.11 10.0.0.12"
//
// A pool takes as many items as it needs, so that each fits a value of Nova's metadata.
const (
	FeedPrefix  = "planctl:members:"
	maxFeedItem = 255
)

// FeedItems returns the items that tell an lb node its members. An empty pool has an empty item.
func FeedItems(members map[schema.Pool][]netip.Addr) map[string]string {
	items := map[string]string{}
	for pool, addresses := range members {
		values := []string{""}
		for _, address := range addresses {
			last := &values[len(values)-1]
			if longer := strings.TrimSpace(*last + " " + address.String()); len(longer) <= maxFeedItem {
				*last = longer
			} else {
				values = append(values, address.String())
			}
		}
		for i, value := range values {
			items[fmt.Sprintf("%s%s:%d", FeedPrefix, pool, i)] = value
		}
	}
	return items
}

// FeedMembers returns the addresses that items give to a pool, sorted.
func FeedMembers(items map[string]string, pool schema.Pool) []netip.Addr {
	var addresses []netip.Addr
	for key, value := range items {
		if !strings.HasPrefix(key, FeedPrefix+string(pool)+":") {
			continue
		}
		for word := range strings.FieldsSeq(value) {
			if address, err := netip.ParseAddr(word); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}
