package plans

template: prod: {
	title: "Production"
	base:  "fleet"
	parameters: workers: default: 3
	allowed: replicas: worker: min: 2
	cluster: stage: "prod"
}

cluster: billing: {template: "prod", labels: team: "finance"}

cluster: shop: {
	template: "prod"
	labels: team:        "web"
	parameters: workers: 4
}
