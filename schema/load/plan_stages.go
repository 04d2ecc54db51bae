package load

import (
	"cmp"
	"regexp"
	"strconv"
	"time"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const (
	day     = 24 * time.Hour
	maxSoak = 365 * day
)

func decodeStages(list *fields.Field, fleet *schema.Fleet) {
	for i, item := range list.Items() {
		name, soak := item.Get("name"), item.Get("soak")
		stage := schema.Stage{
			Name: name.Text(), Soak: soakOf(soak), Approval: item.Get("approval").Bool(),
			ConcurrentRollouts: cmp.Or(item.Get("concurrentRollouts").Int(), fleet.ConcurrentRollouts),
		}
		checkName(name, stage.Name)
		if fleet.StageIndex(stage.Name) >= 0 {
			name.Errorf("an earlier stage is named %q too; rename or remove one", stage.Name)
		}
		if i == 0 && stage.Soak > 0 {
			soak.Warnf("has no effect on the first stage, as a soak is the wait before a stage; move it to the stage that is to wait")
		}
		fleet.Stages = append(fleet.Stages, stage)
	}
}

// leadingDays splits "1d12h" into the days and what time.ParseDuration reads.
var leadingDays = regexp.MustCompile(`^(\d{1,3})d(\d.*)?$`)

func soakOf(field *fields.Field) time.Duration {
	if !field.Stated() {
		return 0
	}
	days, rest := 0, field.Text()
	if parts := leadingDays.FindStringSubmatch(rest); parts != nil {
		days, _ = strconv.Atoi(parts[1]) // They are three digits at most.
		rest = cmp.Or(parts[2], "0")
	}
	whole := time.Duration(days) * day
	soak, err := time.ParseDuration(rest)
	if err != nil || soak < 0 || soak > maxSoak-whole {
		field.Errorf(`is %s; write a duration of at most a year, such as "30m", "24h", "2d" or "1d12h"`, field.Shown())
		return 0
	}
	return whole + soak
}

func decodeStage(p *clusterPlan) {
	field, fleet := p.field.Get("stage"), p.dir.fleet
	p.cluster.Stage = field.Text()
	var names []string
	for _, stage := range fleet.Stages {
		names = append(names, stage.Name)
	}
	switch {
	case !p.dir.root.Get("fleet").Get("stages").WellFormed():
	case len(names) == 0 && field.Stated():
		field.Errorf("the fleet has no stages; write fleet: stages: [{name: %s}] beside the fleet's name, or remove the field", field.Shown())
	case len(names) == 0:
	case !field.Stated() && p.mustBeComplete():
		field.Errorf("is missing, and the fleet has stages; %s", spelling.Suggest("", names))
	case field.Stated() && fleet.StageIndex(field.Text()) < 0:
		field.Errorf("is %s, which is no stage of the fleet; %s", field.Shown(), spelling.Suggest(field.Text(), names))
	}
}
