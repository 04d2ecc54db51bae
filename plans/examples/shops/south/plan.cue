package plans

import "example.com/shops/sizes"

cluster: porto: sizes.large & {
	nodes: worker: {replicas: 5, flavor: "m1.xlarge", update: "rolling", ready: tcp: 10250}
}
