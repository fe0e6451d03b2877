package paddock_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	// source is the module's directory, and buildEnv the environment to build in.
	source   string
	buildEnv []string
	// unavailable says why no sandbox starts on this machine.
	unavailable string
)

// TestMain gives the tests a fresh binary, and an empty home with a workspace.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "paddock-api-")
	if err == nil {
		err = prepare(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Println(err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func prepare(dir string) (err error) {
	binary, workspace := filepath.Join(dir, "paddock"), filepath.Join(dir, "home", "project")
	buildEnv = append(os.Environ(), "CGO_ENABLED=0")
	build := exec.Command("go", "build", "-o", binary, "./cmd/paddock")
	build.Env = buildEnv
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	source, err = os.Getwd()
	os.Clearenv()
	err = errors.Join(err, os.MkdirAll(workspace, 0o755), os.Chdir(workspace), os.Setenv("PADDOCK_BIN", binary),
		os.Setenv("HOME", filepath.Dir(workspace)), os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin"))
	if err == nil && exec.Command(binary, "doctor").Run() != nil {
		// An example cannot skip itself.
		unavailable = "no sandbox starts on this machine; paddock doctor says why"
		flag.Parse()
		err = flag.Set("test.skip", "^Example")
	}
	return err
}
