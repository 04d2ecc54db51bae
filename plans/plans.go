// Package plans holds the built-in templates, beside the example plans.
package plans

import "embed"

// Builtin has the built-in templates, in its folder "templates".
//
//go:embed templates/*.cue
var Builtin embed.FS
