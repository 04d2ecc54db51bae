package providers

// RestoredMark is the annotation that a node with a Handover gives its Node, as its last act. The
// value is the VM's nonce, as the backup may have a Node of that name with the mark of an earlier restore.
const RestoredMark = "planctl/restored"

// Rebuilding reports whether a restore, which may be nil, has put a new ctlplane in the place of the old ones.
func (r *Restore) Rebuilding() bool { return r != nil && r.Node != "" }
