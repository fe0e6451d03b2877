package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/worker"
	"github.com/paddock/paddock/internal/text"
)

// workerPolicyFlags are those of paddock run that can hold for strangers.
var workerPolicyFlags = []struct{ name, key, usage string }{
	{"allow", "network.allow", "allow connections to `HOST`: a name, *.name or CIDR, with an optional :port"},
	{"deny", "network.deny", "refuse connections to `HOST`, whatever allows it"},
	{"network", "network.mode", "network `MODE`: none, allowlist (default) or open"},
	{"pin", "network.hosts", "resolve a name to an address, as `NAME=ADDR`; this does not allow it"},
	{"read", "files.read", "show `PATH`, read-only"},
	{"hide", "files.hide", "hide `PATH`"},
	{"time", "limits.time", "end a sandbox after `DURATION`, such as 30m"},
	{"cpus", "limits.cpus", "give a session at most `N` CPUs' worth of time"},
	{"memory", "limits.memory", "give a session at most `SIZE` of memory (default 4GiB)"},
	{"pids", "limits.pids", "let a session run at most `N` processes and threads (default 1024)"},
	{"disk", "limits.disk", "let a session keep at most `SIZE` of files (default 10GiB)"},
	{"image", "image", "use `IMAGE` as the root of a container or a VM"},
}

func newWorker() *cobra.Command {
	var o worker.Options
	var keyFile string
	var policies []string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the tools of a self_hosted environment's sessions, in sandboxes",
		Long: `Takes sessions from a self_hosted environment of Anthropic's service, or of a paddockd,
and runs each one's tools in a sandbox of its own, until SIGTERM or Ctrl-C. The key is read
from ANTHROPIC_ENVIRONMENT_KEY or --key-file. Standard error gets the log, as lines of JSON.`,
		Example: "  paddockd worker --base-url http://127.0.0.1:7420 --environment env_... --allow pypi.org",
		Args:    exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if runtime.GOOS != "linux" {
				return errors.New("the worker runs only on Linux\nrun it in a Linux VM")
			}
			if err := completeWorker(cmd, &o, keyFile, policies); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends it at once
			return worker.Run(ctx, o, slog.New(slog.NewJSONHandler(os.Stderr, nil)))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Environment, "environment", "", "the environment's `ID` (default $ANTHROPIC_ENVIRONMENT_ID)")
	flags.StringVar(&keyFile, "key-file", "", "read the environment's key from `FILE`")
	flags.StringVar(&o.BaseURL, "base-url", "", "the service's `URL` (default $ANTHROPIC_BASE_URL, or "+worker.HostedURL+")")
	flags.StringVar(&o.Dir, "data", "", "keep the sessions' files in `DIR` (default $XDG_STATE_HOME/paddock/worker)")
	flags.IntVar(&o.Sessions, "sessions", 16, "serve at most `N` sessions at once")
	flags.DurationVar(&o.Idle, "idle", time.Minute, "keep a session's sandbox for `DURATION` after its turn")
	flags.DurationVar(&o.Shutdown, "shutdown", 30*time.Second, "at a stop, let running tools go on for `DURATION`")
	flags.DurationVar(&o.Keep, "keep", 0, "remove a session's files once unused for `DURATION`, such as 720h (default never)")
	flags.StringArrayVar(&policies, "policy", nil, "read the policy in `FILE`; flags come on top of it")
	flags.StringVar(&o.Backend, "backend", policy.BackendNative, "isolate with `BACKEND`: native, container or vm")
	for _, flag := range workerPolicyFlags {
		flags.Func(flag.name, flag.usage, func(value string) (err error) {
			if strings.HasPrefix(flag.key, "files.") && value != "" && !strings.ContainsAny(value[:1], "~$") {
				value, err = filepath.Abs(value)
			}
			o.Flags = append(o.Flags, worker.Flag{Name: flag.name, Key: flag.key, Value: value})
			return err
		})
	}
	return cmd
}

// completeWorker fills in what comes from files and from the environment.
func completeWorker(cmd *cobra.Command, o *worker.Options, keyFile string, policies []string) (err error) {
	// An unset variable in a script must not mean another service, or another policy.
	for _, name := range []string{"environment", "key-file", "base-url", "data", "backend"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty\ngive it a value, or leave it out", name)
		}
	}
	if len(policies) > 1 || len(policies) == 1 && policies[0] == "" {
		return errors.New("--policy takes one file\nput all of the policy in it, or in flags")
	} else if len(policies) == 1 {
		if o.Policy, err = filepath.Abs(policies[0]); err != nil {
			return err
		}
		o.Private = append(o.Private, o.Policy)
	}
	o.Environment = cmp.Or(o.Environment, os.Getenv("ANTHROPIC_ENVIRONMENT_ID"))
	o.BaseURL = cmp.Or(o.BaseURL, os.Getenv("ANTHROPIC_BASE_URL"), worker.HostedURL)
	if o.Key = os.Getenv("ANTHROPIC_ENVIRONMENT_KEY"); keyFile != "" {
		if keyFile, err = filepath.Abs(keyFile); err != nil {
			return err
		}
		key, err := os.ReadFile(keyFile)
		if err == nil {
			key, err = text.Normalize(key)
		}
		if err != nil {
			return fmt.Errorf("cannot read the key: %w", err)
		}
		o.Key, o.Private = strings.TrimSpace(string(key)), append(o.Private, keyFile)
	}
	dir, err := datadir.Locate(o.Dir)
	if o.Dir == "" { // beside the server's
		dir = datadir.Dir(dir.Join("..", "worker"))
	}
	o.Dir = string(dir)
	return err
}
