package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/foreground"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/view"
)

type runOptions struct {
	policyFlags
	name             string
	allowHome, quiet bool
}

func newRun() *cobra.Command {
	var options runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run one command in a fresh sandbox",
		Long: `Run one command in a fresh sandbox, in which the current directory is writable.

The command sees system directories and the toolchains on PATH, a private home
and /tmp, and only the hosts that you allow. Its arguments, standard streams and
exit status pass through. Paddock's own failures exit 125, a command that cannot
run 126, one that is not found 127, and a passed time limit 124.

Flags that add to a list may be repeated.`,
		Example: `  # Install packages, with no other host in reach
  paddock run --allow registry.npmjs.org -- npm install

  # An agent, with its profile and without its real key
  paddock run -p claude -- claude

  # A dev server that the host can open, and that uses the host's database
  paddock run --publish 3000 --host-port 5432 -- npm run dev

  # Tests, with a directory hidden and a time limit
  paddock run --hide secrets --time 10m -- make test`,
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return options.run(args) },
	}
	options.register(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&options.name, "name", "", "call the sandbox `NAME`, for paddock logs")
	flags.BoolVar(&options.allowHome, "allow-home-workspace", false, "accept home, or a system directory, as the workspace")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "print no hints after a command fails")
	return cmd
}

func (o *runOptions) run(args []string) error {
	if len(args) == 0 {
		return errors.New("there is no command to run\nname one after the flags: paddock run -- COMMAND")
	}
	binary, err := executable()
	if err != nil {
		return err
	}
	config, err := o.config(binary)
	if err != nil {
		return err
	}

	if hint := layers.Hint(config.Policy, args[0]); hint != "" {
		say(hint)
	}

	sandboxes := registry.Open(config.Dirs)
	claim, err := sandboxes.Claim(config.Name)
	if err != nil {
		return err
	}
	defer claim.Release()
	config.Dir = claim.Dir

	var box *sandbox.Sandbox
	started := make(chan error, 1)
	go func() {
		var err error
		box, err = sandbox.Start(native.Backend{Guest: binary}, config)
		started <- err
	}()
	signals := foreground.Signals()
	sandboxes.Trim()
	if err := awaitStart(started, signals); err != nil {
		return err
	}
	exited, err := foreground.Run(box, args, signals)
	return report{box: box, config: config.Config, args: args, quiet: o.quiet}.end(exited, err)
}

// awaitStart lets a signal end a start that hangs, say on a network file system.
// The guest ends with this process.
func awaitStart(started <-chan error, signals <-chan os.Signal) error {
	for {
		select {
		case err := <-started:
			return err
		case received := <-signals:
			switch number, _ := received.(syscall.Signal); number {
			case syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGPIPE:
			default:
				return exitStatus(128 + number)
			}
		}
	}
}

func (o *runOptions) config(binary string) (sandbox.Config, error) {
	config := sandbox.Config{Config: view.Config{Environ: os.Environ(), Name: o.name, AllowHome: o.allowHome, Trusted: []string{binary}, Notify: say}}
	var err error
	if config.Name == "" {
		config.Name = registry.NewName()
	} else if err := registry.CheckName(config.Name); err != nil {
		return config, fmt.Errorf("--name: %w", err)
	}
	if config.Workspace, err = os.Getwd(); err != nil {
		return config, fmt.Errorf("cannot find the current directory: %w\nchange to a directory that exists", err)
	}
	loaded, err := o.load(config.Workspace)
	if err != nil {
		return config, err
	}
	config.Policy, config.Trusted = loaded.Policy, append(config.Trusted, loaded.Sources...)
	config.Dirs = loaded.Dirs
	config.Save = func(rule string) error {
		_, err := layers.SaveAllow(loaded.Dirs, config.Workspace, rule)
		return err
	}
	return config, nil
}

// executable returns the real path of this program, which is also the guest.
func executable() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find paddock's own binary: %w\ncheck that /proc is mounted, and run it again", err)
	}
	return path, nil
}
