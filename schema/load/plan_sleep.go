package load

import "time"

func decodeSleep(p *clusterPlan) {
	state, sleep := p.field.Get("state"), p.field.Get("sleep")
	windows, stopped := windowsOf(sleep), state.Text() == "stopped"
	const managed = "Cluster API would take the stopped machines for broken, and replace them"
	switch {
	case p.cluster.Absent:
		return
	case p.can.ManagesSets && stopped:
		state.Errorf(`is "stopped", and %s; give the workers replicas: 0 instead`, managed)
	case p.can.ManagesSets && len(windows) > 0:
		sleep.Errorf("cannot be kept, as %s; remove it, and give the workers autoscale", managed)
	}
	p.cluster.Sleep = windows
	anyWeek := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	if p.cluster.Wakes(anyWeek).IsZero() {
		sleep.Errorf(`covers the whole week, so the cluster would never wake; leave a gap, or write state: "stopped"`)
	}
	p.cluster.Stopped = stopped
}
