package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/transfer"
)

func newCp() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "cp [--force] SOURCE DESTINATION",
		Short: "Copy files into or out of a running sandbox",
		Long: `Copy a file or a directory between the host and a running sandbox. One of the two
is NAME:PATH, where a relative PATH starts in the workspace. If the destination is
a directory, the copy goes into it.

If any file is in the way, nothing is copied without --force. Symbolic links in a
directory are copied as links.`,
		Example: `  paddock cp notes.md dev:/tmp/
  paddock cp dev:dist ./dist`,
		Args: takes(2, 2, "a source and a destination"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return copyFiles(cmd.Context(), args[0], args[1], force)
		},
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "replace files that exist")
	return cmd
}

func newFiles() *cobra.Command {
	return &cobra.Command{
		Use: transfer.Role, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return exitStatus(transfer.Inside(args)) },
	}
}

// splitPlace returns no name for a path on the host.
func splitPlace(arg string) (name, path string) {
	if name, path, ok := strings.Cut(arg, ":"); ok && registry.CheckName(name) == nil {
		return name, path
	}
	return "", arg
}

func copyFiles(ctx context.Context, source, destination string, force bool) error {
	fromName, from := splitPlace(source)
	toName, to := splitPlace(destination)
	if (fromName == "") == (toName == "") || source == "" || destination == "" {
		return errors.New("one path has to be in a sandbox, and the other on the host\n" +
			"write NAME:PATH for the first kind, and ./ before a host path that holds a colon")
	}
	entry, err := findSandbox(fromName + toName)
	if err != nil {
		return err
	}
	box, err := paddock.Attach(ctx, entry.Name)
	if err != nil {
		return err
	}
	defer box.Close()
	host, err := newHost()
	if err != nil {
		return err
	}
	writable, err := supervisor.Writable(host, entry)
	if err != nil {
		return err
	}
	// The copy's name comes from the command line, never from the sandbox.
	name := filepath.Base(from)
	if name == "." || name == ".." || name == "/" || name == "~" {
		return fmt.Errorf("%q has no name to give the copy\nname the directory by its own name, such as ../project", source)
	}
	hostPath, into := from, ""
	if fromName != "" {
		hostPath, into = to, name
	}
	place, err := transfer.Locate(hostPath, into, writable)
	if err != nil {
		return advise(err)
	}
	defer place.Dir.Close()
	if fromName != "" {
		return advise(exchange(ctx, box, transfer.PackCommand(from), func(in io.Reader) error { return transfer.Unpack(in, place, force) }, nil))
	}
	return advise(exchange(ctx, box, transfer.UnpackCommand(to, name, force), nil, func(out io.Writer) error { return transfer.Pack(out, place, say) }))
}

// exchange runs the sandbox's half of a copy beside the host's, which either
// receives or sends. It returns the failure of the half that failed first.
func exchange(ctx context.Context, box *paddock.Sandbox, args []string, receive func(io.Reader) error, send func(io.Writer) error) error {
	read, write := io.Pipe()
	said := capped.Head{Most: 4 << 10}
	cmd := box.Command(ctx, args[0], args[1:]...)
	cmd.Stderr = &said
	half := func() error { return cmp.Or(receive(read), read.Close()) }
	if cmd.Stdout = write; send != nil {
		cmd.Stdin, cmd.Stdout = read, nil
		half = func() error { return cmp.Or(send(write), write.Close()) }
	}
	hostErr := make(chan error, 1)
	go func() { hostErr <- half() }()
	err := cmd.Run()
	_ = write.Close()

	ours, theirs := <-hostErr, strings.TrimSpace(said.String())
	switch secondHand := errors.Is(ours, io.ErrClosedPipe) || errors.Is(ours, transfer.ErrCut); {
	case ours != nil && !secondHand:
		return ours
	case ours == nil && send == nil, err == nil && ours == nil:
		if theirs != "" {
			say(theirs)
		}
		return nil
	case theirs != "":
		return errors.New("in the sandbox: " + theirs)
	}
	return errors.Join(err, ours)
}

func advise(err error) error {
	if err == nil || strings.Contains(err.Error(), "\n") {
		return err
	}
	return fmt.Errorf("%w\ncheck the path; paddock explain PATH says what the sandbox may read and write", err)
}
