package schema

// Fields of the machine whose change reaches new nodes only.
#NodeSet: onCreate?: [...string] @want(a list of machine fields such as ["sshKeys", "files"])
