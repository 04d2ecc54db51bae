// Package planner turns a cluster's plan and what was observed of it into actions.
// It does no I/O and reads no clock. Each of its five steps has a file of its name:
//
//	lifecycle   gives each node a decision, by the ordered list in rules.go
//	expand      asks the provider which resources the nodes need
//	diff        makes an action for each resource that differs from what exists
//	order       sorts the actions by what needs what
//	guard       holds those that are unsafe, looking at the whole fleet
//
// Propose runs the first four for one cluster, and Guard the last for all of them.
//
// # Glossary
//
//	View         all that is known of one cluster: its plan, its objects, its record and its guests
//	node         a VM that exists or should, under a name such as shop-worker-2
//	voter        a node that is a member of etcd
//	join         how a VM of a kubeadm cluster becomes a Node, and a voter a member
//	settings     what kubeadm keeps for the whole cluster. A change of them with a new version is an upgrade
//	keys         what planctl seals on the site of a cluster that it installs. OpenShift's are its assets
//	assets       the output of one run of OpenShift's installer
//	reinstall    another try at OpenShift's install, with new VMs and new assets
//	restore      the rebuilding of the control plane from a backup
//	request      what a person or the autoscaler has asked of one node, in the plan or in the record. A providers.Request is the input of Expand
//	sleep        the time for which a cluster is powered off, from its first stop until it is up again
//	decision     what becomes of a node next: it stays, or is created, resized, replaced or deleted
//	directive    what a decision means for one resource, in terms that the diff understands
//	Action       one write, one wait, or a difference that is only reported
//	Hold         why an action does not run now
//	approval ID  the hash of one held action; a digest is the hash of all of a cluster's
//	State        the part of the record that the planner decides
//	origin       the part of the record that says which plan was synced last
//	Proposal     a cluster's actions before the guard
//	Plan         a cluster's actions after the guard, with its status. What the user wrote is a schema.Cluster
//	turn         a node's place in its set's rollout, or a cluster's in the fleet's
//	disruption   one field of one set that a replacement, a resize or an upgrade changes. A turn admits certain ones
//	stage        a group of clusters that such a change reaches together. Its gate is what it waits for in the stages before
//	soak         the time for which a cluster has been healthy, as later stages ask of it
//	usage        the cores, memory and disk that a cluster takes of a site, now and at the end of its change
//	switchover   the move of clients from one endpoint to the next
package planner
