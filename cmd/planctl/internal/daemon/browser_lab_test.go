//go:build lab

package daemon

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A browser is one tab of Chromium, driven by its DevTools protocol over a pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	calls   int
	session string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	b := &browser{t: t}
	theirIn, in, err := os.Pipe()
	b.check(err)
	out, theirOut, err := os.Pipe()
	b.check(err)
	b.check(out.SetReadDeadline(time.Now().Add(5 * time.Minute)))
	b.in, b.out = in, bufio.NewReader(out)
	// Its sandbox refuses to run as root. Without a profile it makes a temporary one, and it resolves no name.
	cmd := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe",
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	b.check(cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		in.Close() // That ends it.
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		out.Close()
	})
	target := b.call("Target.createTarget", `{"url": "about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	return b
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

type devToolsResult struct {
	TargetID, SessionID string
	Result              struct{ Value json.RawMessage }
}

// call sends a command whose parameters are a format of JSON, and waits for its result.
func (b *browser) call(method, format string, args ...any) devToolsResult {
	b.t.Helper()
	b.calls++
	_, err := fmt.Fprintf(b.in, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.calls, b.session, method, fmt.Sprintf(format, args...))
	b.check(err)
	for {
		text, err := b.out.ReadString(0)
		b.check(err)
		var reply struct {
			ID     int
			Result devToolsResult
			Error  json.RawMessage
		}
		b.check(json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &reply))
		// An evaluation fails while the page changes, and is tried again.
		if reply.Error != nil && method != "Runtime.evaluate" {
			b.t.Fatalf("%s: %s", method, reply.Error)
		}
		if reply.ID == b.calls {
			return reply.Result
		}
	}
}

// eval returns the value of JavaScript as JSON. In it, $ and $$ query the page.
func (b *browser) eval(script string) string {
	b.t.Helper()
	return string(b.call("Runtime.evaluate", `{"expression": %q, "returnByValue": true, "includeCommandLineAPI": true}`, script).Result.Value)
}

func (b *browser) await(script, want string) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := b.eval(script); got != want; got = b.eval(script) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s is %s, want %s", script, got, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
