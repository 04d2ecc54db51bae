package plans

template: stage: {
	title: "Staging"
	base:  "fleet"
	cluster: stage: "stage"
}

cluster: rehearsal: {template: "stage", labels: team: "web"}
