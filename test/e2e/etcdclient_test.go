//go:build lab

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

// writeLimit is how long the client waits for a member before it turns to the next.
const writeLimit = 2 * time.Second

// An etcdClient uses etcd's JSON gateway, so it shares no code with planctl.
type etcdClient struct {
	host *harness.Hypervisor
	http *http.Client
	// urls are the voters', as last listed.
	urls atomic.Pointer[[]string]

	mu    sync.Mutex
	acked []string
	last  time.Time
	trouble
}

// trouble is the worst that the client has seen.
type trouble struct {
	pause time.Duration
	down  []string
	// looks counts how often the voters were checked.
	looks int
}

type etcdMember struct {
	ID, Name   string
	PeerURLs   []string
	ClientURLs []string
	IsLearner  bool
}

func newEtcdClient(host *harness.Hypervisor, address string) *etcdClient {
	c := &etcdClient{host: host, http: &http.Client{Transport: &http.Transport{DialContext: host.Dial}}}
	c.urls.Store(&[]string{"http://" + address + ":2379"})
	return c
}

func (c *etcdClient) call(limit time.Duration, url string, request map[string][]byte, reply any) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	body, _ := json.Marshal(request)
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.http.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("POST %s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// members asks the first voter that answers, and follows the list from then on.
func (c *etcdClient) members() (members []etcdMember, err error) {
	for _, url := range *c.urls.Load() {
		var reply struct{ Members []etcdMember }
		if err = c.call(writeLimit, url+"/v3/cluster/member/list", map[string][]byte{}, &reply); err != nil {
			continue
		}
		var urls []string
		for _, m := range reply.Members {
			if !m.IsLearner {
				urls = append(urls, m.ClientURLs...)
			}
		}
		c.urls.Store(&urls)
		slices.SortFunc(reply.Members, func(a, b etcdMember) int { return strings.Compare(a.Name, b.Name) })
		return reply.Members, nil
	}
	return nil, err
}

// write puts one new key after another until ctx ends.
func (c *etcdClient) write(ctx context.Context) {
	var url string
	for n := 0; ctx.Err() == nil; n++ {
		if urls := *c.urls.Load(); !slices.Contains(urls, url) {
			url = urls[n%len(urls)]
		}
		key := fmt.Sprintf("w/%08d", n)
		if c.call(writeLimit, url+"/v3/kv/put", map[string][]byte{"key": []byte(key), "value": []byte(key)}, &struct{}{}) != nil {
			url = ""
		} else {
			c.acknowledge(key)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *etcdClient) acknowledge(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.acked) > 0 {
		c.pause = max(c.pause, time.Since(c.last))
	}
	c.acked, c.last = append(c.acked, key), time.Now()
}

func (c *etcdClient) written() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.acked)
}

// watch looks for voters whose peer port is closed, until ctx ends.
func (c *etcdClient) watch(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		before, _ := c.members()
		closed := slices.DeleteFunc(before, func(m etcdMember) bool { return m.IsLearner || c.listens(m) })
		after, err := c.members()
		var down []string
		for _, m := range closed {
			// One that has left etcd since the first list was free to go.
			if err != nil || slices.ContainsFunc(after, func(other etcdMember) bool { return other.ID == m.ID }) {
				down = append(down, m.Name)
			}
		}
		c.mu.Lock()
		if len(down) > len(c.down) {
			c.down = down
		}
		if before != nil {
			c.looks++
		}
		c.mu.Unlock()
	}
}

func (c *etcdClient) listens(m etcdMember) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	conn, err := c.host.Dial(ctx, "tcp", strings.TrimPrefix(m.PeerURLs[0], "http://"))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// worst returns the trouble since the last call.
func (c *etcdClient) worst() (worst trouble) {
	c.mu.Lock()
	defer c.mu.Unlock()
	worst, c.trouble = c.trouble, trouble{}
	return worst
}

// lacks returns the keys that one member does not have.
func (c *etcdClient) lacks(m etcdMember, keys []string) (missing []string, err error) {
	var reply struct{ Kvs []struct{ Key, Value []byte } }
	err = c.call(time.Minute, m.ClientURLs[0]+"/v3/kv/range", map[string][]byte{"key": []byte("w/"), "range_end": []byte("w0")}, &reply)
	has := map[string]bool{}
	for _, kv := range reply.Kvs {
		has[string(kv.Key)] = bytes.Equal(kv.Key, kv.Value)
	}
	for _, key := range keys {
		if !has[key] {
			missing = append(missing, key)
		}
	}
	return missing, err
}
