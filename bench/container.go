//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/paddock/paddock"
)

// measureContainer compares the container back end with each engine's own commands.
func measureContainer(l *lab) (lines []line, err error) {
	with := *l
	for _, name := range []string{"DOCKER_HOST", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF", "XDG_RUNTIME_DIR"} {
		if value, ok := os.LookupEnv(name); ok {
			with.env = append(with.env, name+"="+value)
		}
	}
	for _, engine := range []string{"docker", "podman"} {
		measured, engineErr := with.engineRows(engine)
		lines, err = append(lines, measured...), errors.Join(err, engineErr)
	}
	return lines, err
}

func (l *lab) engineRows(engine string) (lines []line, err error) {
	dir, err := l.repository(engine)
	if err != nil {
		return nil, err
	}
	// The name is this run's own, so removing it takes nothing of the user's.
	name := fmt.Sprint("paddock-bench-", os.Getpid())
	image := "localhost/" + name
	cold := line{what: "Cold container", peer: "`" + engine + " run`", unit: "ms"}
	if err := l.importBusybox(engine, image); err != nil {
		cold.absent = doesNotRun(err)
		return []line{cold.atMost(1.3)}, nil
	}
	defer func() { err = errors.Join(err, l.cleanUp(engine, "rmi", image)) }()

	settings := l.dir + "/" + engine + ".toml"
	content := fmt.Sprintf("backend = 'container'\nimage = %q\n[container]\nengine = %q\npull = 'never'\n", image, engine)
	if err := os.WriteFile(settings, []byte(content), 0o644); err != nil {
		return nil, err
	}
	run := []string{engine, "run", "--rm", "--pull=never", "--network=none"}
	got, err := l.medians(21,
		l.timed(dir, l.sandboxed("--policy", settings, "--", "/bin/true")...),
		l.timed(dir, slices.Concat(run, []string{image, "/bin/true"})...))
	if err != nil {
		return nil, err
	}
	cold.ours, cold.theirs = got[0], got[1]
	lines = append(lines, cold.atMost(1.3))

	if _, err := output(l.command(dir, slices.Concat(run, []string{"--detach", "--stop-signal=KILL", "--name", name, image, "/bin/sleep", "600"})...)); err != nil {
		return lines, err
	}
	defer func() { err = errors.Join(err, l.cleanUp(engine, "rm", "--force", name)) }()
	if _, err := output(l.command(dir, l.paddock, "up", engine, "--policy", settings)); err != nil {
		return lines, err
	}
	defer func() { err = errors.Join(err, l.cleanUp(l.paddock, "stop", engine)) }()
	warm, err := l.warmRows(dir, engine, name)
	return append(lines, warm...), err
}

// warmRows times a command in the sandbox that is named after the engine, and in a container.
func (l *lab) warmRows(dir, engine, container string) ([]line, error) {
	// Attach looks where this process's own variables say.
	if err := os.Setenv("XDG_STATE_HOME", l.home+"/.local/state"); err != nil {
		return nil, err
	}
	box, err := paddock.Attach(l.ctx, engine)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	got, err := l.medians(41,
		l.timed(dir, engine, "exec", container, "/bin/true"),
		l.timed(dir, l.paddock, "exec", engine, "--", "/bin/true"),
		stopwatch(func() ([]byte, error) { return box.Command(l.ctx, "/bin/true").Output() }))
	if err != nil {
		return nil, err
	}
	peer := "`" + engine + " exec`"
	return []line{
		line{what: "A warm command, by `paddock exec`", peer: peer, ours: got[1], theirs: got[0], unit: "ms"}.atMost(0.1),
		line{what: "A warm command, by the Go package", peer: peer, ours: got[2], theirs: got[0], unit: "ms"}.atMost(0.1),
	}, nil
}

// importBusybox makes an image of the host's static busybox, so that nothing is pulled.
func (l *lab) importBusybox(engine, image string) error {
	const script = `mkdir -p "$1/bin" && cp "$(command -v busybox)" "$1/bin/" && ln -sf busybox "$1/bin/true" && ln -sf busybox "$1/bin/sleep" &&
		tar -C "$1" -c bin | "$2" import - "$3"`
	_, err := output(l.command(l.dir, "sh", "-c", script, "sh", l.dir+"/busybox", engine, image))
	return err
}
