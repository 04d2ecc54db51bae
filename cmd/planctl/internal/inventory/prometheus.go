package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	nodeExporterPort = 9100
	metaPrefix       = "__meta_planctl_"
)

// A Query says which targets are wanted, and where to scrape them.
type Query struct {
	Port    uint16
	Address AddressKind
	// Site is empty for all.
	Site string
	// Sleeping adds the nodes of the clusters that sleep, which are not meant to answer.
	Sleeping bool
}

// ParseQuery reads the query of a URL. A misspelt parameter is an error, as the default would scrape something else.
func ParseQuery(text string) (Query, error) {
	q := Query{Port: nodeExporterPort, Address: Fixed}
	values, err := url.ParseQuery(text)
	if err != nil {
		return q, fmt.Errorf("%w; write the query as port=9100&address=fixed", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(values[name]) > 1 {
			return q, fmt.Errorf("%q is given twice; list one URL for each value", name)
		}
		if err := q.set(strings.ToLower(name), strings.TrimSpace(values.Get(name))); err != nil {
			return q, err
		}
	}
	return q, nil
}

func (q *Query) set(name, value string) error {
	switch name {
	case "port":
		port, err := strconv.ParseUint(value, 10, 16)
		if q.Port = uint16(port); err != nil || port == 0 {
			return fmt.Errorf("port is %q; give a number from 1 to 65535", value)
		}
	case "address":
		if q.Address = AddressKind(strings.ToLower(value)); !slices.Contains([]AddressKind{Fixed, Floating, IPv6}, q.Address) {
			return fmt.Errorf("address is %q; use fixed, floating or ipv6", value)
		}
	case "site":
		if q.Site = value; value == "" {
			return errors.New("site is empty; give it a value, or leave it out")
		}
	case "sleeping":
		if q.Sleeping = strings.EqualFold(value, "true"); !q.Sleeping && !strings.EqualFold(value, "false") {
			return fmt.Errorf("sleeping is %q; use true or false", value)
		}
	default:
		return fmt.Errorf("there is no parameter %q; use port, address, site or sleeping", name)
	}
	return nil
}

// A TargetGroup is one entry of the list that Prometheus's HTTP service discovery reads.
type TargetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Prometheus 2 refuses the whole list for one such character.
var notInLabelName = regexp.MustCompile(`\W`)

// Targets returns a group for each host that has an address, and that the query wants. The list is never nil.
func Targets(hosts []Host, q Query) []TargetGroup {
	groups := []TargetGroup{}
	for _, h := range hosts {
		address := h.address(q.Address)
		if !address.IsValid() || h.Sleep != "" && !q.Sleeping {
			continue
		}
		labels := map[string]string{}
		for name, value := range h.facts() {
			labels[metaPrefix+name] = value
		}
		// Of two keys that give one name, the same wins each time.
		for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
			labels[metaPrefix+"label_"+notInLabelName.ReplaceAllString(key, "_")] = h.Labels[key]
		}
		groups = append(groups, TargetGroup{Targets: []string{netip.AddrPortFrom(address, q.Port).String()}, Labels: labels})
	}
	return groups
}
