// Several like clusters from one list.
package plans

import "example.com/shops/sizes"

for i, town in ["oslo", "turku", "umea"] {
	cluster: (town): sizes.small & {
		network: cidr: "10.1.\(i).0/24"
	}
}
