package safety

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

var largeConfig = plan{}.and(`machine: files: [{path: "/etc/large", content: "x" * 50000}]`)

var handOver = regexp.MustCompile(`-ignition|tokens|^POST (servers|images name)`)

var pointerPattern = regexp.MustCompile(`"value":"([^"]+)"}\],"source":"([^"]+)"`)

// Whichever write of the hand-over goes wrong, a node that has booted leaves no image and no token that works.
func TestALargeConfigLeavesNothingBehind(t *testing.T) {
	c := change{to: largeConfig}
	run := func(t *testing.T, faultAt func(string) fault) {
		inWorld(t, func(t *testing.T, w *world) {
			c.start(w, faultAt)
			time.Sleep(40 * time.Second) // spares most of the polls for a dead process's lease
			w.checkRest(w.sync())
			for _, item := range w.cloud.Inventory() {
				if strings.HasSuffix(item.Name, "-ignition") {
					t.Errorf("%s is left", item.Name)
				}
			}
			pointers := 0
			for _, server := range w.cloud.Servers() {
				if pointer := pointerPattern.FindStringSubmatch(string(server.UserData)); pointer != nil {
					pointers++
					equal(t, "the answer to the token", w.answer(pointer[2], pointer[1]), http.StatusUnauthorized)
				}
			}
			equal(t, "the pointers", pointers, 1)
		})
	}
	var writes []string
	run(t, func(write string) fault {
		if handOver.MatchString(write) {
			writes = append(writes, write)
		}
		return ""
	})
	if len(writes) != 6 {
		t.Fatalf("the hand-over has the writes %q", writes)
	}
	for _, at := range writes {
		for _, f := range faults {
			if f == partialList {
				continue // TestEveryStep has it, and it is no fault of a write
			}
			t.Run(string(f)+" "+at, func(t *testing.T) {
				t.Parallel()
				run(t, func(write string) fault {
					if write == at {
						return f
					}
					return ""
				})
			})
		}
	}
}

func (w *world) answer(url, token string) int {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(err)
	request.Header.Set("X-Auth-Token", token)
	response, err := w.cloud.Transport().RoundTrip(request)
	must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestNoVoterGoesWhileItsSuccessorLacksAConfig(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.push(trio.newVoterImage().and(`nodes: ctlplane: ignition: "secret:master.ign"`))
		held(t, w.sync(), "edge", planner.HoldBlocked, "no successor can be built", "needs --secrets-dir")
		w.untouched(t)
	})
}
