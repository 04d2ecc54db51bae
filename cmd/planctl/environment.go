package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/planctl/planctl/internal/spelling"
)

const (
	program        = "PLANCTL"
	variablePrefix = program + "_"
)

var (
	// serviceLink matches the variables that Kubernetes gives a pod for each Service of its namespace.
	serviceLink  = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)?)$`)
	variableWord = regexp.MustCompile(`[A-Z0-9]+`)
)

// variable names the environment variable that stands in for a flag.
func variable(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func variables(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, variable(flag)) })
	return names
}

// readEnvironment sets each flag that the command line left out from its variable. It refuses
// one that is empty or misspelt, as the default that would take its place may write more.
func readEnvironment(cmd *cobra.Command) error {
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		text, found := os.LookupEnv(variable(flag))
		if found && !flag.Changed {
			errs = append(errs, setFromVariable(cmd.Flags(), flag, text))
		}
	})
	known := variables(cmd)
	for _, name := range otherVariables(known) {
		intended := intendedVariable(name, known)
		if intended != "" {
			errs = append(errs, fmt.Errorf("%s is no setting; write %s, or unset it", name, intended))
		}
	}
	return errors.Join(errs...)
}

// refuseDaemonVariables stops a command that writes and reads no variables, if one asks it to write less.
func refuseDaemonVariables(cmd *cobra.Command, _ []string) error {
	const dryRun = variablePrefix + "DRY_RUN"
	var errs []error
	for _, name := range otherVariables(nil) {
		on, err := strconv.ParseBool(os.Getenv(name))
		if intendedVariable(name, []string{dryRun}) != "" && (on || err != nil) {
			errs = append(errs, fmt.Errorf("%s is set, and %s has no dry run: use planctl diff, or unset it", name, cmd.Name()))
		}
		for _, flag := range []*pflag.Flag{cmd.Flag("cluster"), cmd.Flag("selector")} {
			if flag != nil && name == variable(flag) && !flag.Changed {
				errs = append(errs, fmt.Errorf("%s is set, and only serve reads it: give --%s, or unset it", name, flag.Name))
			}
		}
	}
	return errors.Join(errs...)
}

func setFromVariable(flags *pflag.FlagSet, flag *pflag.Flag, text string) error {
	values := []string{text}
	if _, repeated := flag.Value.(pflag.SliceValue); repeated {
		values = strings.Split(text, ",")
	}
	for _, value := range values {
		if blank(value) {
			return fmt.Errorf("%s is empty; give it a value, or unset it", variable(flag))
		}
		err := flags.Set(flag.Name, strings.TrimSpace(value))
		if err != nil && flag.Value.Type() == "bool" {
			return fmt.Errorf("%s: is %q; write true or false", variable(flag), value)
		} else if err != nil {
			return fmt.Errorf("%s: %w", variable(flag), err)
		}
	}
	return nil
}

// otherVariables returns the names in the environment that are neither known nor set by Kubernetes.
func otherVariables(known []string) (names []string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.Contains(known, name) && !serviceLink.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// unusedVariables returns the names that have our prefix and set nothing.
func unusedVariables(cmd *cobra.Command) []string {
	return slices.DeleteFunc(otherVariables(variables(cmd)), func(name string) bool {
		return !strings.HasPrefix(strings.ToUpper(name), variablePrefix)
	})
}

// intendedVariable returns the known name that another is a misspelling of, or "".
func intendedVariable(name string, known []string) string {
	words := settingWords(name)
	if len(words) == 0 {
		return ""
	}
	letters := strings.Join(words, "")
	intended, least := "", min(len(letters)/3, 2)+1
	for _, candidate := range known {
		distance := spelling.Distance(letters, strings.Join(settingWords(candidate), ""))
		if distance < least {
			intended, least = candidate, distance
		}
	}
	// A word is left out more often than added: NAME_TOKEN means NAME_TOKEN_FILE, not NAME.
	shorter := ""
	for _, candidate := range known {
		switch other := settingWords(candidate); {
		case hasOneMore(other, words):
			intended = cmp.Or(intended, candidate)
		case hasOneMore(words, other):
			shorter = cmp.Or(shorter, candidate)
		}
	}
	return cmp.Or(intended, shorter)
}

// settingWords returns the words after the program's name, which may have a typo of its own.
// Another program's variable has none.
func settingWords(name string) []string {
	name = strings.Replace(strings.ToUpper(name), program, variablePrefix, 1)
	words := variableWord.FindAllString(name, -1)
	if len(words) == 0 || spelling.Distance(words[0], program) > 1 {
		return nil
	}
	return words[1:]
}

func hasOneMore(long, short []string) bool {
	for i := range long {
		if slices.Equal(slices.Concat(long[:i], long[i+1:]), short) {
			return true
		}
	}
	return false
}
