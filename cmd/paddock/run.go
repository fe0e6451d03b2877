package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/foreground"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/shed"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/tmux"
)

type runOptions struct {
	startFlags
	name  string
	quiet bool
	tmux  bool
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

  # The same in tmux. After a detach, this line attaches again
  paddock run --tmux --name work -p claude -- claude

  # A dev server that the host can open, and that uses the host's database
  paddock run --publish 3000 --host-port 5432 -- npm run dev

  # Tests, with a directory hidden and a time limit
  paddock run --hide secrets --time 10m -- make test`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return options.run(cmd.Context(), args) },
	}
	options.register(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&options.name, "name", "", "call the sandbox `NAME`, for paddock logs, diff and undo")
	flags.BoolVar(&options.tmux, "tmux", false, "run it in a tmux server inside; with --name, you can detach and come back")
	flags.BoolVarP(&options.quiet, "quiet", "q", false, "print no hints after a command fails")
	return cmd
}

func (o *runOptions) run(ctx context.Context, args []string) error {
	detachable := o.tmux && o.name != ""
	if len(args) == 0 && !detachable {
		return errors.New("there is no command to run\nname one after the flags: paddock run -- COMMAND")
	}
	request, err := o.request(cmp.Or(o.name, registry.NewName()))
	if err != nil {
		return err
	}
	if err := registry.CheckName(request.Name); err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	if request.NoTools = true; len(args) > 0 {
		request.Program = args[0]
	}
	host, err := newHost()
	if err != nil {
		return err
	}
	typed := args
	if o.tmux {
		if err := checkTmuxTerminal(); err != nil {
			return err
		}
		if detachable {
			return o.runDetachable(ctx, host, request, args)
		}
		request = request.InTmux(args)
		args = tmux.Session(request.Tmux.Session).Command(tmux.Stay)
	}

	await := beginStart(host, request)
	signals := foreground.Signals()
	box, err := await(signals)
	if err != nil {
		return err
	}
	box.BeginTurn(fmt.Sprintf("Run the command %q", typed))
	shed.Soon()
	result, err := foreground.Run(box.Sandbox, box, args, signals)
	box.Close()
	ask := func(path string) api.SandboxReport { return box.Report(api.ReportParams{Path: path}) }
	err = report{ask: ask, args: args, quiet: o.quiet}.end(result.Exited, err)
	if kept := box.Kept(); kept != "" {
		say(kept)
	}
	box.Registry().TrimSometimes()
	result.PassInterrupt()
	return err
}

// beginStart starts a sandbox in the background. While await waits for it, a signal
// ends a start that is slow, or hangs.
func beginStart(host supervisor.Host, request supervisor.Request) (await func(<-chan os.Signal) (*supervisor.Supervisor, error)) {
	ctx, interrupt := context.WithCancel(context.Background())
	var box *supervisor.Supervisor
	started := make(chan error, 1)
	go func() {
		var err error
		box, err = supervisor.StartUntil(ctx, host, request)
		started <- err
	}()
	return func(signals <-chan os.Signal) (*supervisor.Supervisor, error) {
		defer interrupt()
		for {
			select {
			case err := <-started:
				return box, err
			case received := <-signals:
				switch number, _ := received.(syscall.Signal); number {
				case syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGPIPE:
				default:
					if interrupt(); <-started == nil {
						box.Close()
					}
					return nil, exitStatus(128 + number)
				}
			}
		}
	}
}
