package sandbox

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strconv"
	"time"
)

// listing is one request for a page of a table.
type listing[R record] struct {
	key   string // of the list in the reply
	from  *table[R]
	match func(R) bool // nil: all
	view  func(R) any  // nil: the record itself
}

// paging is how a service splits its lists. A size of 0 is no limit.
type paging struct {
	defaultSize, maxSize int
	newestFirst          bool
	deletedMarkers       bool // a marker may name what has since been deleted
}

var pagings = map[string]paging{
	Compute:      {1000, 1000, true, true},
	Volume:       {1000, 1000, true, false},
	Image:        {25, 1000, true, false},
	LoadBalancer: {1000, 1000, false, false},
	DNS:          {20, 1000, false, false},
}

type staleReply struct {
	body  json.RawMessage
	until time.Time
}

func (l listing[R]) serve(q *call) (any, error) {
	staleFor := q.opts.Quirks.StaleLists
	if staleFor <= 0 {
		return l.page(q)
	}
	key := q.project.id + q.url(q.request.URL.RequestURI())
	if old := q.stale[key]; q.now.Before(old.until) {
		return old.body, nil
	}
	page, err := l.page(q)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(page)
	q.stale[key] = staleReply{body, q.now.Add(staleFor)}
	return json.RawMessage(body), err
}

func (l listing[R]) page(q *call) (object, error) {
	style, quirks := pagings[q.service], q.opts.Quirks
	size, err := q.pageSize(style)
	if err != nil {
		return nil, err
	}
	start, err := l.start(q, style)
	if err != nil {
		return nil, err
	}
	views, next := []any{}, ""
	for r := range l.from.past(start, style.newestFirst) {
		if !q.lists(r) || (l.match != nil && !l.match(r)) {
			continue
		}
		if l.view == nil {
			views = append(views, r)
		} else {
			views = append(views, l.view(r))
		}
		// A full page links to a next one even if that will be empty.
		if len(views) == size {
			query := maps.Clone(q.query)
			query.Set("marker", r.head().ID)
			next = q.request.URL.Path + "?" + query.Encode()
			break
		}
	}
	if quirks.Shuffle {
		rand.Shuffle(len(views), func(i, j int) { views[i], views[j] = views[j], views[i] })
	}
	return q.envelope(l.key, views, next), nil
}

func (q *call) lists(r record) bool {
	unlisted := q.opts.Quirks.Unlisted
	return r.head().visibleTo(q.project) && (unlisted == nil || !unlisted(itemOf(r)))
}

func (l listing[R]) start(q *call, style paging) (serial int, err error) {
	marker := q.query.Get("marker")
	if marker == "" {
		return 0, nil
	}
	_, err = l.from.find(q.project, marker)
	serial = l.from.serials[marker]
	if err == nil || (serial > 0 && style.deletedMarkers) {
		return serial, nil
	}
	if q.service == Network || q.service == Volume {
		return 0, err
	}
	return 0, fail(400, "marker [%s] not found", marker)
}

func (q *call) pageSize(style paging) (int, error) {
	asked := cmp.Or(q.query.Get("limit"), "0")
	if asked == "max" && q.service == DNS {
		asked = strconv.Itoa(style.maxSize)
	}
	size, err := strconv.Atoi(asked)
	if err != nil || size < 0 {
		return 0, fail(400, "Limit must be an integer 0 or greater and not '%s'", asked)
	}
	size = cmp.Or(size, style.defaultSize)
	for _, limit := range []int{style.maxSize, q.opts.Quirks.PageSize} {
		if limit > 0 && (size == 0 || size > limit) {
			size = limit
		}
	}
	return size, nil
}

func (q *call) envelope(key string, views []any, next string) object {
	page := object{key: views}
	switch {
	case q.service == DNS || q.service == Identity:
		links := object{"self": q.url(q.request.URL.RequestURI())}
		if next != "" {
			links["next"] = q.url(next)
		}
		page["links"] = links
	case next == "":
	case q.service == Image:
		page["next"] = next[len("/"+Image):] // relative to the endpoint
	default:
		page[key+"_links"] = []link{{"next", q.url(next)}}
	}
	return page
}
