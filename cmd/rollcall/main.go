// Command rollcall shows operators what a registry holds and where calls go, and
// acts on it. It reads the same config as a service. Run it with --help.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// app holds the streams and the flags that all subcommands share.
type app struct {
	in       io.Reader
	out, err io.Writer

	configFile, registryURL string
	json, showSecrets       bool
	timeout                 time.Duration
}

func run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	a := &app{in: in, out: out, err: errOut}
	began := false
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "See what a service registry holds and where calls go",
		Long: `See what a service registry holds and where calls go.

The registry comes from --registry, ROLLCALL_REGISTRY or the config file, as for
a service. If something is wrong, start with: rollcall doctor

` + exitCodesHelp,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if began = true; a.timeout <= 0 {
				return usagef("--timeout must be more than 0")
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.configFile, "config", "c", "", "the config `FILE` (default $ROLLCALL_CONFIG, or rollcall.yaml if it is there)")
	flags.StringVarP(&a.registryURL, "registry", "r", "", "the registry's `URL`, in place of the config's")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")
	flags.DurationVar(&a.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
	flags.BoolVar(&a.showSecrets, "show-secrets", false, "show metadata and headers with names such as password or token")
	root.AddCommand(a.ls(), a.watch(), a.status(), a.call(), a.explain(), a.inspect(), a.doctor(), a.register(), a.ui())
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(errOut)
	checkBuiltInArgs(root)

	command, err := root.ExecuteContextC(ctx)
	if err != nil && !began {
		err = usagef("%w\nusage: %s\nsee: %s --help", err, command.UseLine(), command.CommandPath())
	}
	return a.report(ctx, err)
}

// checkBuiltInArgs makes a wrong word after cobra's own subcommands an error, where it would print help and succeed.
func checkBuiltInArgs(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
