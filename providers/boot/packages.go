package boot

import (
	_ "embed"

	"github.com/planctl/planctl/schema"
)

// installerPath is run as "bash install.sh PROGRAM". If the image lacks the program, it installs the
// package of that name. If it cannot, it says why on the console and on stderr, and fails.
const installerPath = "/etc/planctl/install.sh"

//go:embed packages_install.sh
var installerScript string

func installer() schema.NodeFile { return generatedFile(installerPath, 0o755, installerScript) }
