package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/cmd/planctl/internal/login"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

func newNodeSSHCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh NAME [DIR] [-- COMMAND...]",
		Short: "Log in to a node with your own ssh",
		Long: `Runs the ssh on your PATH, with your keys and your config, and exits with its status.

It goes to the node's floating IP, or else to its own address. It goes through a jump host where it must:
the libvirt host of a private network, or a node of the cluster whose floating IP admits SSH.
Host keys are filed under the VM's ID, so a replaced node is a new host and no clash.`,
		Example: `  planctl node ssh shop-worker-1
  planctl node ssh shop-worker-1 plans --user ubuntu -- sudo journalctl -u kubelet
  planctl node ssh shop-worker-1 --jump me@bastion.example.com --print`,
		Args: func(cmd *cobra.Command, args []string) error {
			if own, _ := splitAtDash(cmd, args); len(own) < 1 || len(own) > 2 {
				return fmt.Errorf("name one node, and put -- before a command; the usage is %s", cmd.UseLine())
			}
			return nil
		},
	}
	finder := addNodeFinder(cmd)
	var options login.Options
	flags := cmd.Flags()
	flags.StringVar(&options.User, "user", "", "`name` to log in as (default: core where the plan tells so, or else that of ssh's config)")
	flags.StringVar(&options.Jump, "jump", "", "`host` to go through, as [USER@]HOST[:PORT], or none (default: chosen for the node)")
	flags.StringArrayVarP(&options.Identities, "identity", "i", nil, "private key `file` for the node, and for a node that is gone through; may be repeated")
	flags.StringArrayVarP(&options.Settings, "option", "o", nil, "ssh's `option` for the same, as NAME=VALUE; may be repeated")
	printOnly := flags.Bool("print", false, "print the ssh command, and do not run it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, options.Command = splitAtDash(cmd, args)
		node, err := finder.find(args[0], dirArgument(args[1:]))
		if err != nil {
			return err
		}
		words, doubt, err := login.Command(loginTarget(node), options)
		if err != nil {
			return err
		}
		if doubt != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Printable(doubt))
		}
		if *printOnly {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), login.ShellLine(words))
			return err
		}
		return becomeSSH(words)
	}
	return cmd
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}

func loginTarget(node foundNode) login.Target {
	target := login.Target{VM: node.vm, Cluster: node.view.Cluster, Site: node.site}
	for _, site := range node.view.Sites {
		if site.Name == node.site.Name {
			target.Neighbours = vmsOn(site)
		}
	}
	return target
}

// becomeSSH replaces this process, so that the terminal, the signals and the exit status are ssh's own.
func becomeSSH(words []string) error {
	program, err := exec.LookPath(words[0])
	if err != nil {
		return fmt.Errorf("%w; install OpenSSH's client, or see the command with --print", err)
	}
	return fmt.Errorf("running %s: %w", program, syscall.Exec(program, words, os.Environ()))
}
