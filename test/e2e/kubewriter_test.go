//go:build lab

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A configMapWriter creates a ConfigMap through the endpoint each second, and remembers those that were acknowledged.
type configMapWriter struct {
	c          *kubeCluster
	configMaps typedcorev1.ConfigMapInterface
	// stop returns when the last write has ended.
	stop func()

	mu           sync.Mutex
	acknowledged []string
	failed       int
	last         time.Time
	longestGap   time.Duration
}

// keepWriting returns the cluster's writer, which the first call starts.
func (c *kubeCluster) keepWriting() *configMapWriter {
	if c.writer != nil {
		return c.writer
	}
	w := &configMapWriter{c: c, configMaps: c.api().CoreV1().ConfigMaps(metav1.NamespaceDefault), last: time.Now()}
	if c.has("acknowledged") { // by a run that failed
		w.acknowledged = strings.Fields(c.read("acknowledged"))
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			w.write(ctx)
			time.Sleep(time.Second)
		}
	})
	w.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		c.save("acknowledged", strings.Join(w.acknowledged, "\n"))
	})
	c.t.Cleanup(w.stop)
	c.writer = w
	return w
}

func (w *configMapWriter) write(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	name := fmt.Sprint("write-", time.Now().UnixMilli())
	_, err := w.configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			w.failed++
		}
		return
	}
	gap := time.Since(w.last)
	if gap > 10*time.Second {
		w.c.logf("writes go on after a gap of %s", gap.Round(time.Second))
	}
	w.acknowledged, w.last, w.longestGap = append(w.acknowledged, name), time.Now(), max(w.longestGap, gap)
}

func (w *configMapWriter) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.acknowledged)
}

// awaitWrites waits for five more to be acknowledged.
func (w *configMapWriter) awaitWrites() {
	w.c.t.Helper()
	want := w.count() + 5
	w.c.await("more writes", func() error {
		if w.count() < want {
			return errors.New("too few are acknowledged")
		}
		return nil
	})
}

// expectNoLoss demands that writes go on. Then it stops them, and demands that the cluster has all that it acknowledged.
func (w *configMapWriter) expectNoLoss() {
	c := w.c
	c.t.Helper()
	w.awaitWrites()
	w.stop()
	c.logf("FIGURE %d writes were acknowledged and %d failed; the longest gap was %s", len(w.acknowledged), w.failed, w.longestGap.Round(100*time.Millisecond))
	stored, _ := c.configMaps()
	if lost := slices.DeleteFunc(w.acknowledged, func(name string) bool { return stored[name] }); len(lost) > 0 {
		c.t.Fatalf("these writes were acknowledged, and are lost: %q", lost)
	}
}

// configMaps returns the names of those in the default namespace, and etcd's revision.
func (c *kubeCluster) configMaps() (stored map[string]bool, revision int64) {
	c.t.Helper()
	api := c.api()
	var list *corev1.ConfigMapList
	c.await("the ConfigMaps", func() (err error) {
		list, err = api.CoreV1().ConfigMaps(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{})
		return err
	})
	stored = map[string]bool{}
	for _, item := range list.Items {
		stored[item.Name] = true
	}
	revision, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
	c.must(err)
	return stored, revision
}
