package openshift

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/reconcile/planner"
)

// An upgrade is asked for in spec.desiredUpdate. Once the cluster has verified that release and its
// preconditions, it accepts it: the release becomes the first of status.history, Partial until it is Completed.

const (
	failing = "Failing"
	// markUpgrade is an annotation, and a stored format. It holds the version that planctl has last asked for.
	markUpgrade = "planctl/upgrade"
	// longRunning is when a first version counts as installed, whatever has become of the operators since.
	longRunning = 24 * time.Hour
)

// A clusterVersion is the object clusterversion/version, with only the fields that planctl reads.
type clusterVersion struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Channel       string
		DesiredUpdate request
	}
	Status struct {
		Desired struct{ Channels []string }
		// History begins with the newest.
		History            []attempt
		Conditions         conditions
		AvailableUpdates   []release
		ConditionalUpdates []conditionalUpdate
	}
}

// A release may lack either field.
type release struct{ Version, Image string }

type request struct {
	release
	Force bool
	// Mode is Preflight for one that only asks whether the upgrade would work.
	Mode        string
	AcceptRisks []struct{ Name string }
}

type attempt struct {
	release
	State          string
	CompletionTime metav1.Time
}

type conditionalUpdate struct {
	Release    release
	Conditions conditions
	Risks      []struct{ Name, Message, URL string }
}

func (r release) is(other release) bool {
	if r.Image != "" && other.Image != "" {
		return r.Image == other.Image
	}
	return r.Version != "" && r.Version == other.Version
}

func (r release) String() string { return line(cmp.Or(r.Version, r.Image)) }

func (a attempt) completed() bool { return a.State == "Completed" }

// running returns the zero value until the first release is complete.
func (v clusterVersion) running() attempt {
	if i := slices.IndexFunc(v.Status.History, attempt.completed); i >= 0 {
		return v.Status.History[i]
	}
	return attempt{}
}

// begun returns the release that the cluster has accepted and not reached. Its first is no upgrade.
func (v clusterVersion) begun() (r release, found bool) {
	if history := v.Status.History; len(history) > 1 && !history[0].completed() {
		return history[0].release, true
	}
	return r, false
}

// asked returns the release that the cluster has been asked for, and has not accepted.
func (v clusterVersion) asked() (r release, found bool) {
	wish, history := v.Spec.DesiredUpdate, v.Status.History
	if wish.release == r || wish.Mode == "Preflight" || len(history) == 0 || wish.is(history[0].release) {
		return r, false
	}
	if i := slices.IndexFunc(v.Status.AvailableUpdates, wish.is); i >= 0 && wish.Version == "" {
		return v.Status.AvailableUpdates[i], true
	}
	return wish.release, true
}

// refusal says why the cluster does not accept what it has been asked for. The condition outlasts
// its request for a while, and only its message tells which that was.
func (v clusterVersion) refusal() string {
	if _, found := v.asked(); !found {
		return ""
	}
	all, wish := v.Status.Conditions, v.Spec.DesiredUpdate
	if strings.Contains(all.of("Invalid").Message, "spec.desiredUpdate") {
		return all.says("Invalid", metav1.ConditionTrue)
	}
	field, value := "image=", wish.Image
	if value == "" {
		field, value = "version=", wish.Version
	}
	const accepted = "ReleaseAccepted"
	if message := all.of(accepted).Message; strings.Contains(message, field+`"`) && !strings.Contains(message, field+strconv.Quote(value)) {
		return ""
	}
	return all.says(accepted, metav1.ConditionFalse)
}

// ownsRequest is false once a person has asked for another release, or has forced this one.
func (v clusterVersion) ownsRequest() bool {
	wish := v.Spec.DesiredUpdate
	return wish.Version != "" && wish.Version == v.Metadata.Annotations[markUpgrade] && !wish.Force
}

// initialized is the first half of the installer's wait-for install-complete. The second is up to the operators.
func (v clusterVersion) initialized() bool {
	all := v.Status.Conditions
	calm := func(kind string) bool {
		return cmp.Or(all.of(kind).Status, metav1.ConditionFalse) == metav1.ConditionFalse
	}
	return v.running().completed() && all.of(available).Status == metav1.ConditionTrue && calm(failing) && calm(progressing)
}

// pastInstall reports whether any trouble is that of a cluster in use.
func (v clusterVersion) pastInstall(now time.Time) bool {
	running := v.running()
	long := !running.CompletionTime.IsZero() && now.Sub(running.CompletionTime.Time) > longRunning
	return running.completed() && (long || len(v.Status.History) > 1)
}

// summary returns all that the object tells by itself.
func (v clusterVersion) summary() planner.ClusterVersion {
	all := v.Status.Conditions
	found := planner.ClusterVersion{
		Running: v.running().String(), Progress: all.says(progressing, metav1.ConditionTrue), Failing: all.says(failing, metav1.ConditionTrue),
	}
	if found.Failing != "" {
		found.FailingSince = all.of(failing).LastTransitionTime.Time
	}
	// An upgrade that has begun reboots nodes, even if the cluster refuses a later request.
	if target, begun := v.begun(); begun {
		found.Target, found.Own = target.String(), v.ownsRequest() && v.Spec.DesiredUpdate.is(target)
	} else if target, asked := v.asked(); asked {
		found.Target, found.Own, found.Refusal = target.String(), v.ownsRequest(), v.refusal()
	}
	return found
}
