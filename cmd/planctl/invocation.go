package main

import (
	"path/filepath"

	"github.com/spf13/cobra"
)

// accessFlags returns the flags with which a command was given files, trust and a selector, as words for
// another command. rewrite is applied to each path.
func accessFlags(cmd *cobra.Command, rewrite func(path string) string) (words []string) {
	// A flag that the command lacks counts as not given.
	for _, name := range []string{"secrets-dir", "age-key", installersFlag} {
		if path, _ := cmd.Flags().GetString(name); path != "" {
			words = append(words, "--"+name, rewrite(path))
		}
	}
	for _, name := range []string{imageDirFlag, backupDirFlag} {
		paths, _ := cmd.Flags().GetStringArray(name)
		for _, path := range paths {
			words = append(words, "--"+name, rewrite(path))
		}
	}
	if trusted, _ := cmd.Flags().GetBool(trustFlag); trusted {
		words = append(words, "--"+trustFlag)
	}
	// Without it, a command that names no cluster would work on more of them than were shown.
	if selector := cmd.Flag("selector"); selector != nil && selector.Changed {
		words = append(words, "--selector", selector.Value.String())
	}
	return words
}

// asTyped suits a command that is pasted where this one was run.
func asTyped(path string) string { return path }

// fromAnywhere suits a daemon, whose working directory the reader does not share.
func fromAnywhere(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	return absolute
}
