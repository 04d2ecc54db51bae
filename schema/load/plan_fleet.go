package load

import "github.com/planctl/planctl/schema"

const missingFleetName = `is missing; write fleet: name: "NAME" here or in a parent folder`

func decodeFleet(dir *dirPlan) {
	field := dir.root.Get("fleet")
	name := field.Get("name")
	dir.fleet = &schema.Fleet{Name: name.Text(), Paused: field.Get("paused").Bool()}
	if name.Stated() {
		checkName(name, name.Text())
	} else if len(dir.root.Get("cluster").Items()) > 0 {
		name.Errorf(missingFleetName)
	}
	decodeFleetGuards(field, dir.fleet)
	dir.fleet.Windows = windowsOf(field.Get("windows"))
}
