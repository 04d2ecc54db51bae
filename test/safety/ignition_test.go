package safety

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

var largeConfig = plan{}.and(`machine: files: [{path: "/etc/large", content: "x" * 50000}]`)

var handOver = regexp.MustCompile(`-ignition|tokens|application_credentials|access_rules|^POST (servers|images name)`)

// randomID matches what differs from run to run in the name of a write to Keystone.
var randomID = regexp.MustCompile(`[0-9a-f-]{32,}|[A-Z2-7]{26}`)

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
				if strings.Contains(item.Name, "-ignition") || item.Kind == "access-rule" {
					t.Errorf("%s %s is left", item.Kind, item.Name)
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
			writes = append(writes, randomID.ReplaceAllString(write, "ID"))
		}
		return ""
	})
	if len(writes) != 10 {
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
					if randomID.ReplaceAllString(write, "ID") == at {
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

func TestNoNodeGoesOrComesWhileTheLoginCanMakeNoCredential(t *testing.T) {
	large := largeConfig.workers(1).and(`nodes: worker: {maxSurge: 0, maxUnavailable: 1}`)
	scenario(t, []plan{large}, func(t *testing.T, w *world) {
		person := w.person()
		var own struct {
			Token struct{ User struct{ ID string } }
		}
		must(json.Unmarshal(person.send(http.MethodPost, "/identity/v3/auth/tokens",
			fmt.Sprintf(`{"auth": {"identity": {"methods": ["token"], "token": {"id": %q}}}}`, person.token)).Body.Bytes(), &own))
		id := person.create("/identity/v3/users/"+own.Token.User.ID+"/application_credentials", "application_credential", `"name": "daemon", "secret": "s"`)
		w.credentials = clouds.FromYAML(fmt.Appendf(nil,
			"clouds: {lab: {auth: {auth_url: %s/identity/v3, application_credential_id: %q, application_credential_secret: s}}}", sandbox.URL, id))

		w.push(large.newWorkerImage())
		held(t, w.sync(), "edge", planner.HoldBlocked, "no successor can be built", "ignitionCloud", "acceptFullIgnitionToken")
		w.push(large.workers(2))
		held(t, w.sync(), "edge", planner.HoldBlocked, "restricted application credential")
		w.untouched(t)
	})
}

func TestNoVoterGoesWhileItsSuccessorLacksAConfig(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.push(trio.newVoterImage().and(`nodes: ctlplane: ignition: "secret:master.ign"`))
		held(t, w.sync(), "edge", planner.HoldBlocked, "no successor can be built", "needs --secrets-dir")
		w.untouched(t)
	})
}
