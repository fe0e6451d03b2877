package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/mcpserver"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tools"
)

const anyLoopbackPort = "127.0.0.1:0"

type mcpOptions struct {
	startFlags
	dir, name, http, tokenFile string
	// running names the sandbox to use in place of a fresh one.
	running  string
	listener net.Listener
}

func newMCP() *cobra.Command {
	var options mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp [NAME] [flags]",
		Short: "Serve a sandbox's file and shell tools to an MCP client",
		Long: `Serve file and shell tools that act inside a sandbox, over the Model Context Protocol.

Without a name, the sandbox is a fresh one that ends with the server. With a
name, it is one that paddock up has started, and it keeps running.

Turn off the agent's own file and shell tools, or nothing is confined.`,
		Example: `  claude mcp add paddock -- paddock mcp -C "$PWD" -p node
  paddock mcp dev --http 127.0.0.1:8765 --token-file ~/.paddock-token`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := options.settle(cmd, args); err != nil {
				return err
			}
			return options.run(cmd.Context())
		},
	}
	options.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&options.dir, "dir", "C", "", "change to `DIR` first, which makes it the workspace")
	flags.StringVar(&options.name, "name", "", "call the fresh sandbox `NAME`, for paddock logs, diff and undo")
	flags.StringVar(&options.http, "http", "", "serve streamable HTTP on the loopback `ADDR`, in place of stdio")
	flags.Lookup("http").NoOptDefVal = anyLoopbackPort
	flags.StringVar(&options.tokenFile, "token-file", "", "take the HTTP token from `FILE`, which is made if it is missing")
	return cmd
}

// settle takes the arguments, and refuses flags that would have no effect.
func (o *mcpOptions) settle(cmd *cobra.Command, args []string) error {
	// The parser leaves an optional value among the arguments. No name has a colon.
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, ":") }); i >= 0 && o.http == anyLoopbackPort {
		o.http = args[i]
		args = slices.Delete(args, i, i+1)
	}
	for _, name := range []string{"dir", "name", "http", "token-file"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty\ngive it a value, or leave it out", name)
		}
	}
	switch {
	case len(args) > 1 || cmd.ArgsLenAtDash() >= 0:
		return errors.New("mcp takes at most a sandbox's name\nto confine another MCP server, use paddock run -- COMMAND")
	case o.tokenFile != "" && o.http == "":
		return errors.New("--token-file is only for HTTP\nadd --http, or leave it out")
	case len(args) == 0:
		return nil
	case o.Any() || o.allowHome || o.checkpoint || o.dir != "" || o.name != "":
		return errors.New("a running sandbox already has its workspace and its policy\ngive those flags to paddock up, or leave out the name for a fresh sandbox")
	}
	o.running = args[0]
	return registry.CheckName(o.running)
}

func (o *mcpOptions) run(ctx context.Context) (err error) {
	if o.http != "" {
		if o.listener, err = mcpserver.Listen(o.http); err != nil {
			return err
		}
		defer o.listener.Close()
	}
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	// Caught, so that a client which has gone is a failed write and a tidy end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if o.running != "" {
		entry, err := findSandbox(o.running)
		if err != nil {
			return err
		}
		return o.serve(ctx, entry, signals, func() {})
	}
	owner, err := o.start(signals)
	if err != nil {
		return err
	}
	go owner.Watch()
	err = o.serve(ctx, owner.Entry(), signals, owner.Close)
	owner.Close()
	owner.Registry().Trim()
	if kept := owner.Kept(); kept != "" {
		say(kept)
	}
	if errors.Is(owner.Err(), sandbox.ErrTimeLimit) {
		return exitStatus(supervisor.StatusTimeLimit)
	}
	return err
}

func (o *mcpOptions) start(signals <-chan os.Signal) (*supervisor.Supervisor, error) {
	if err := os.Chdir(cmp.Or(o.dir, ".")); err != nil {
		return nil, fmt.Errorf("%w\ngive -C the full path of the project; no shell expands ~ in a client's settings", err)
	}
	request, err := o.request(cmp.Or(o.name, registry.NewName()))
	if err != nil {
		return nil, err
	}
	if err := registry.CheckName(request.Name); err != nil {
		return nil, fmt.Errorf("--name: %w", err)
	}
	host, err := newHost()
	if err != nil {
		return nil, err
	}
	owner, err := beginStart(host, request)(signals)
	if err != nil {
		if dir := request.Spec.Workspace; o.dir == "" && (dir == "/" || hostpath.Within(os.Getenv("HOME"), dir)) {
			err = fmt.Errorf("%w\nif an MCP client started this in %s, add -C and the project's path to the server's arguments", err, text.Escape(dir))
		}
		return nil, err
	}
	return owner, nil
}

// serve returns when the client or the sandbox has ended, or after a signal and end.
func (o *mcpOptions) serve(ctx context.Context, entry registry.Entry, signals <-chan os.Signal, end func()) error {
	box, err := remote.Attach(ctx, entry)
	if err != nil {
		return err
	}
	defer box.Close()
	instructions, err := box.Instructions(ctx)
	if err != nil {
		return err
	}
	server := mcpserver.New(mcpserver.Config{Sandbox: box, Tools: tools.List(), Instructions: instructions, Version: version()})

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-signals:
			end() // first, so that the client hears how its calls ended
			stop(exitStatus(0))
		case <-box.Done():
			stop(fmt.Errorf("%w\npaddock logs %s says why; reconnect the client to a running sandbox", link.ErrClosed, entry.Name))
		case <-ctx.Done():
		}
	}()
	if o.listener == nil {
		err = server.ServeStreams(ctx, os.Stdin, os.Stdout)
	} else {
		err = o.serveHTTP(ctx, server)
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (o *mcpOptions) serveHTTP(ctx context.Context, server *mcpserver.Server) (err error) {
	var token, news string
	if o.tokenFile == "" {
		token, err = server.TokenToPrint(ctx)
		news = "send the header Authorization: Bearer " + token
	} else {
		token, err = server.TokenInFile(ctx, o.tokenFile)
		news = "send the token in " + o.tokenFile + " as a bearer token"
	}
	if err != nil {
		return err
	}
	say(fmt.Sprintf("serving MCP at http://%s%s\n%s", o.listener.Addr(), mcpserver.Path, news))
	return server.ServeListener(ctx, o.listener, token)
}
