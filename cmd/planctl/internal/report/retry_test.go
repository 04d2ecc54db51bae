package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestADaemonsClientWarnsOfAnotherTryAsStatusDoes(t *testing.T) {
	r := openShiftFleet()
	r.Report.Clusters[2].Errors = []string{"the API refuses the kubeconfig"} // That takes the place of its headline.
	var live Live
	if err := json.Unmarshal([]byte(jsonOf(t, r.Live(new(Journal), time.Time{}))), &live); err != nil {
		t.Fatal(err)
	}
	const want = "\n  install late: it has taken more than 2 hours. First save the logs: openshift-install gather bootstrap\n  held (failed): "
	for _, text := range []string{r.Status(false), live.Text(false, false), live.Only([]string{"late"}).Text(false, true)} {
		if !strings.Contains(text, want) {
			t.Errorf("the offer lacks its warning:\n%s", text)
		}
	}
}
