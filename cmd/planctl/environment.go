package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const variablePrefix = "PLANCTL_"

// variable names the environment variable that stands in for a flag.
func variable(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// readEnvironment sets each flag that the command line left out from its variable.
func readEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		text, found := os.LookupEnv(variable(flag))
		if !found || flag.Changed {
			return
		}
		values := []string{text}
		if _, repeated := flag.Value.(pflag.SliceValue); repeated {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			refused := cmd.Flags().Set(flag.Name, strings.TrimSpace(value))
			if refused != nil && flag.Value.Type() == "bool" {
				refused = fmt.Errorf("is %q; write true or false", value)
			}
			if refused != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable(flag), refused))
			}
		}
	})
	return err
}

// strayVariables returns the names that look like a flag's and are not: a misspelt
// PLANCTL_TRUSTED_KEYS must not pass in silence.
func strayVariables(cmd *cobra.Command) (names []string) {
	known := map[string]bool{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known[variable(flag)] = true })
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(strings.ToUpper(name), variablePrefix) && !known[name] {
			names = append(names, name)
		}
	}
	return names
}
