package conformance

import (
	"fmt"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/view"
)

// execute runs a script in a running sandbox, and returns its output and status.
func execute(box *sandbox.Sandbox, script string) (string, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer read.Close()
	command := box.Command()
	err = command.Start(&link.Exec{
		Args: []string{"sh", "-c", script}, Env: box.Env(), Dir: box.Dir(), Streams: [3]link.Stream{1: link.Attached},
	}, write)
	_ = write.Close()
	if err != nil {
		return "", err
	}
	out, _ := io.ReadAll(read)
	exited, err := command.Wait()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(string(out), exited.Status), nil
}

func TestOneLinkCarriesManyCommands(t *testing.T) {
	w := newWorld(t, detail)
	loaded, err := layers.Load(layers.Request{Workspace: w.workspace, Environ: w.env})
	must(t, err)
	chosen, err := choose.Backend(backend.Config{
		Guest: binDir + "/paddock", Policy: loaded.Policy, Dirs: loaded.Dirs, Workspace: w.workspace, Environ: w.env,
	}, nil)
	must(t, err)
	box, err := sandbox.Start(chosen, sandbox.Config{Config: view.Config{Policy: loaded.Policy, Workspace: w.workspace, Environ: w.env}})
	must(t, err)
	defer box.Close()
	check := func(script, want string) {
		if got, err := execute(box, script); err != nil || got != want {
			t.Errorf("%s gave %q (%v), want %q", script, got, err, want)
		}
	}

	check("mkfifo /tmp/pipe; (echo still here > /tmp/pipe) > /dev/null &", "0")
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() { check(fmt.Sprintf("echo %d; exit %[1]d", i), fmt.Sprintf("%d\n%[1]d", i)) })
	}
	all.Wait()
	check("cat /tmp/pipe", "still here\n0")
}
