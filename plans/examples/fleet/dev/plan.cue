package plans

template: dev: {
	title: "Development"
	base:  "fleet"
	parameters: workers: default: 1
	cluster: {
		stage: "dev"
		nodes: worker: flavor: "m1.medium"
	}
}

cluster: trial: template: "dev"
