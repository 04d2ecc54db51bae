//go:build lab

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

const (
	// writeLimit is how long the client waits for a member before it turns to the next.
	writeLimit = 2 * time.Second
	lookEvery  = 500 * time.Millisecond
)

// An etcdClient uses etcd's JSON gateway, so it shares no code with planctl.
type etcdClient struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)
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
	c := &etcdClient{dial: host.Dial, http: &http.Client{Transport: &http.Transport{DialContext: host.Dial}}}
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

// members asks all voters, so that a dead one costs no time, and follows the first answer from then on.
func (c *etcdClient) members() (members []etcdMember, err error) {
	type reply struct {
		Members []etcdMember
		err     error
	}
	asked := *c.urls.Load()
	replies := make(chan reply, len(asked))
	for _, url := range asked {
		go func() {
			var r reply
			r.err = c.call(writeLimit, url+"/v3/cluster/member/list", map[string][]byte{}, &r)
			replies <- r
		}()
	}
	for range asked {
		r := <-replies
		err = r.err
		if err != nil {
			continue
		}
		var urls []string
		for _, m := range r.Members {
			if !m.IsLearner {
				urls = append(urls, m.ClientURLs...)
			}
		}
		c.urls.Store(&urls)
		slices.SortFunc(r.Members, func(a, b etcdMember) int { return strings.Compare(a.Name, b.Name) })
		return r.Members, nil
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

// watch looks for voters that are down, until ctx ends. The looks overlap, as one that meets
// a dead guest lasts for seconds.
func (c *etcdClient) watch(ctx context.Context) {
	var looks sync.WaitGroup
	defer looks.Wait()
	for ; ctx.Err() == nil; time.Sleep(lookEvery) {
		looks.Go(c.look)
	}
}

// look knocks at all voters' peer ports at once. One that never answers was down from the
// start, unless it had just left etcd. So the members are listed again a moment later, and
// not once the knock has timed out, by when planctl would have removed a dead one.
func (c *etcdClient) look() {
	before, err := c.members()
	if err != nil {
		return
	}
	silent := make([]bool, len(before))
	var knocks sync.WaitGroup
	for i, m := range before {
		knocks.Go(func() { silent[i] = !m.IsLearner && !c.listens(m) })
	}
	time.Sleep(lookEvery)
	after, err := c.members()
	knocks.Wait()
	var down []string
	for i, m := range before {
		if silent[i] && (err != nil || slices.ContainsFunc(after, func(other etcdMember) bool { return other.ID == m.ID })) {
			down = append(down, m.Name)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.looks++
	if len(down) > len(c.down) {
		c.down = down
	}
}

func (c *etcdClient) listens(m etcdMember) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	conn, err := c.dial(ctx, "tcp", strings.TrimPrefix(m.PeerURLs[0], "http://"))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// downSoFar returns the most voters that were down together since the last call of worst.
func (c *etcdClient) downSoFar() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.down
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

// A gateway answers for the members that are listed, and for a dead guest never.
type gateway struct {
	dead    []string
	removed time.Time
}

func (g gateway) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if slices.Contains(g.dead, address) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func (g gateway) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, err := g.dial(r.Context(), "tcp", r.URL.Host); err != nil {
		return nil, err
	}
	var reply struct{ Members []etcdMember }
	for _, name := range []string{"a", "b", "c"} {
		if urls := []string{"http://" + name}; time.Now().Before(g.removed) || !slices.Contains(g.dead, name) {
			reply.Members = append(reply.Members, etcdMember{ID: name, Name: name, PeerURLs: urls, ClientURLs: urls})
		}
	}
	answer := httptest.NewRecorder()
	err := json.NewEncoder(answer).Encode(reply)
	return answer.Result(), err
}

func TestLabTheEtcdClientSeesVotersThatAreDown(t *testing.T) {
	for _, c := range []struct {
		dead, want []string
		listedFor  time.Duration
	}{
		{},
		{dead: []string{"a"}, listedFor: time.Second, want: []string{"a"}},
		{dead: []string{"a", "b"}, listedFor: time.Second, want: []string{"a", "b"}},
		{dead: []string{"a"}, listedFor: time.Millisecond}, // it has stopped as it was removed
	} {
		synctest.Test(t, func(t *testing.T) {
			etcd := gateway{c.dead, time.Now().Add(c.listedFor)}
			client := &etcdClient{dial: etcd.dial, http: &http.Client{Transport: etcd}}
			client.urls.Store(&[]string{"http://a", "http://b", "http://c"})
			client.look()
			equal(t, fmt.Sprintf("the voters down, with %v listed for %s", c.dead, c.listedFor), client.worst().down, c.want)
		})
	}
}
