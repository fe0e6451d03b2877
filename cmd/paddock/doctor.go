package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/doctor"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/supervisor"
)

type doctorOptions struct {
	json, fix, yes bool
	policy         cli.PolicyFlags
}

func newDoctor() *cobra.Command {
	var options doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each protection, and say how to fix what is missing",
		Long: `Try each protection for real, in a throw-away sandbox, and say how to fix what
is missing. A table compares the back ends. Nothing leaves this machine, and
nothing is left behind but an empty image in a container engine's store.

It exits 1 if a check of the back end in use failed, and otherwise 0, even with
warnings. Of your policy it takes only backend, [container] and [vm].`,
		Example: `  paddock doctor
  paddock doctor --backend vm

  # On Ubuntu 24.04, which restricts user namespaces
  paddock doctor --fix`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("doctor takes no argument, but was given %q\nsee paddock doctor --help", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return options.run() },
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.json, "json", false, "print the report as JSON")
	options.policy.RegisterKey(cmd, "backend", "backend", "try only `BACKEND`: native, container or vm")
	flags.StringArrayVar(&options.policy.Files, "policy", nil, "take the back ends' settings from `FILE` too")
	flags.BoolVar(&options.fix, "fix", false, "offer to install an AppArmor profile, if this binary needs one")
	flags.BoolVar(&options.yes, "yes", false, "with --fix, install it without asking")
	return cmd
}

func (o doctorOptions) run() error {
	if o.yes && !o.fix {
		return errors.New("--yes has nothing to agree to\nuse it with --fix")
	}
	binary, err := executable()
	if err != nil {
		return err
	}
	loaded, err := o.policy.Load(say)
	if err != nil {
		if o.policy.Any() {
			return err
		}
		// Someone whose policy is broken may still want to know about the machine.
		say("trying the back ends with their defaults, because " + err.Error())
		loaded = &layers.Result{Policy: policy.Default()}
	}
	// Caught, so that an interrupted doctor still cleans up.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	report, err := doctor.Run(ctx, doctor.Config{
		Base: backend.Config{Guest: binary, Policy: loaded.Policy, Workspace: loaded.Workspace, Writable: supervisor.Granted(os.Environ(), loaded), Environ: os.Environ()},
		Make: func(config backend.Config) (backend.Backend, error) { return choose.Backend(config, nil) },
		Only: o.policy.HasKeys(),
	})
	stop()
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted before every check had run\nrun paddock doctor again")
	}
	if err != nil {
		return err
	}
	if o.fix {
		if err := o.repair(report, binary); err != nil {
			return err
		}
	}
	if o.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		_, err = fmt.Print(report)
	}
	if err == nil && !report.OK {
		return exitStatus(1)
	}
	return err
}

// newProbe is what the doctor runs, inside its sandbox and outside.
func newProbe() *cobra.Command {
	return &cobra.Command{
		Use:                doctor.ProbeCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			args = append(args, "")
			failure, err := doctor.Probe(args[0], args[1])
			if err != nil || failure == nil {
				return err
			}
			fmt.Fprintln(os.Stderr, failure)
			return exitStatus(doctor.StatusRefused)
		},
	}
}
