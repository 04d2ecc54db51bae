package plans

template: ha: {
	title:       "Highly available"
	description: "Three ctlplanes and three workers behind a load balancer."
	parameters: {
		workers: {
			description: "The number of workers"
			default:     3
		}
		loadBalancer: {
			description: "The kind of load balancer; octavia needs OpenStack"
			choices: ["octavia", "vm", "vip", "external"]
			default: "octavia"
		}
	}
	allowed: replicas: {ctlplane: min: 3, worker: min: 2}
	cluster: {
		loadBalancer: kind: parameters.loadBalancer.value
		nodes: {
			ctlplane: {_ctlplane, replicas: 3}
			worker: {_worker, replicas: parameters.workers.value}
		}
	}
}
