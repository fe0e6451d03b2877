package container

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

const (
	docker = "docker"
	podman = "podman"

	// patience bounds a question to the engine.
	patience = time.Minute
)

var errNoAnswer = errors.New("does not answer")

// engine is Docker's or Podman's command-line program.
type engine struct {
	kind, program string
	runner        hostcmd.Runner
	reach         reach
	// noCgroup says that it has failed to lift its own limit on processes.
	noCgroup bool
}

// findEngines returns those that the policy allows, Docker first.
func (b Backend) findEngines(p plan.Plan) ([]*engine, error) {
	reach := b.reach(p)
	runner := hostcmd.Runner{Environ: b.Environ, Writable: reach.writable}
	asked := b.Policy.Isolation.Container.Engine
	either := asked.Value != docker && asked.Value != podman
	var engines []*engine
	for _, name := range []string{docker, podman} {
		if name == docker && asked.Value == podman {
			if _, err := runner.Find(podman); err == nil {
				continue
			}
		}
		program, err := runner.Find(name)
		if err != nil {
			continue
		}
		e := &engine{kind: name, program: program, runner: runner, reach: reach}
		if name == docker {
			if e.kind, err = e.detect(b.Dirs); err != nil {
				return nil, err
			}
		}
		if (either || e.kind == asked.Value) && !slices.ContainsFunc(engines, func(o *engine) bool { return o.kind == e.kind }) {
			engines = append(engines, e)
		}
	}
	switch {
	case len(engines) > 0:
		return engines, nil
	case either:
		return nil, errors.New("the container back end needs Docker or Podman, and neither is on PATH, outside what a sandbox can write\n" +
			"install one, or use another back end")
	}
	return nil, fmt.Errorf("%s: %s is not on PATH, outside what a sandbox can write\ninstall it, or set container.engine = \"auto\"", asked.Origin, asked.Value)
}

// detect tells Docker from a Podman that answers to its name, and remembers the answer
// for as long as the program stays the same.
func (e *engine) detect(dirs state.Dirs) (string, error) {
	info, err := os.Stat(e.program)
	if err != nil {
		return "", fmt.Errorf("cannot run docker: %s\nrepair it, or use another back end", text.Escape(err.Error()))
	}
	target, _ := filepath.EvalSymlinks(e.program)
	memo := memoPath(dirs, e.program, target, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	if kind, _ := os.ReadFile(memo); string(kind) == docker || string(kind) == podman {
		return string(kind), nil
	}
	// To ask is to run it, as whichever it may be. Docker's own client is no small script.
	err = e.reach.checkSettings(docker)
	if _, missing := e.runner.Find(podman); err == nil && missing == nil && (info.Size() < 1<<20 || filepath.Base(target) != docker) {
		err = e.reach.checkSettings(podman)
	}
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := e.runner.Command(ctx, e.program, "version")
	cmd.WaitDelay = time.Second
	said, _ := cmd.Output() // the client describes itself even if its daemon is down
	kind, sure := kindOf(string(said))
	if sure {
		remember(memo, []byte(kind))
	}
	return kind, nil
}

// kindOf reads the client's part of "version". Docker's client may drive Podman's server.
func kindOf(version string) (kind string, sure bool) {
	client, _, _ := strings.Cut(version, "\nServer:")
	for line := range strings.Lines(client) {
		if strings.HasPrefix(line, "Client:") && strings.Contains(line, "Podman") {
			return podman, true
		}
	}
	return docker, strings.Contains(client, "Client:")
}

// memoPath names a file in the cache. The path carries the format's version.
func memoPath(dirs state.Dirs, key ...string) string {
	return filepath.Join(dirs.Cache, "v1", "engines", digest(key...))
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// remember may fail, which only makes the next start slower.
func remember(path string, data []byte) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = hostfile.Replace(path, data)
}

// output returns what a short command prints. Its error is safe to show.
func (e *engine) output(input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := e.runner.Output(ctx, append([]string{e.program}, args...), input)
	if failed, ok := errors.AsType[*hostcmd.Error](err); ok && gist(failed.Stderr) != "" {
		err = errors.New(gist(failed.Stderr))
	}
	return out, err
}

// gist makes one safe line of what an engine has said, without its warnings.
func gist(said string) string {
	var kept []string
	for line := range strings.Lines(said) {
		line = strings.TrimSpace(line)
		noise := []string{"run --help", "WARN", "level=warn", "not supported and ignored"}
		if line != "" && !slices.ContainsFunc(noise, func(word string) bool { return strings.Contains(line, word) }) {
			kept = append(kept, strings.TrimPrefix(line, "paddock: "))
		}
	}
	return fmt.Sprintf("%.1000s", text.Escape(strings.Join(kept, "; ")))
}

func (e *engine) ping() error {
	if _, err := e.output(nil, "version"); err != nil {
		return fmt.Errorf("%s %w: %w", e.kind, errNoAnswer, err)
	}
	return nil
}

// checkLocal refuses an engine that is plainly on another machine. One that a context
// names fails later, since it cannot find the sandbox's own directory.
func (e *engine) checkLocal() error {
	name := "DOCKER_HOST"
	if e.kind == podman {
		name = "CONTAINER_HOST"
	}
	address, err := url.Parse(state.Getenv(e.runner.Environ)(name))
	if err != nil || address.Scheme != "tcp" && address.Scheme != "ssh" {
		return nil //nolint:nilerr // the engine says what is wrong with it
	}
	host := address.Hostname()
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" || host == "" {
		return nil
	}
	return fmt.Errorf("$%s names an engine on %s, which does not have this machine's files\nunset it, or run paddock there", name, text.Escape(host))
}

// remove ends a container at once, and returns when the engine no longer has it.
func (e *engine) remove(labels []string) error {
	list, force := []string{"ps", "--all", "--quiet"}, []string{"rm", "--force", "--volumes"}
	for _, label := range labels {
		list = append(list, "--filter=label="+label)
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		out, err := e.output(nil, list...)
		ids := strings.Fields(string(out))
		if err != nil || len(ids) == 0 {
			return err
		}
		// This fails while the engine is removing it by itself.
		if _, err = e.output(nil, append(force, ids...)...); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
