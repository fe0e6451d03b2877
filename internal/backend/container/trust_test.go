package container

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/state"
)

func TestTrialKnowsTheUsersEarlierWorkspaces(t *testing.T) {
	home := tree(t, "old/docker", "other/docker")
	environ := []string{"HOME=" + home}
	must(t, os.MkdirAll(state.Locate(home, state.Getenv(environ)).Workspace(home+"/old"), 0o700))
	r := Backend{Config: backend.Config{Dirs: state.Dirs{State: t.TempDir()}, Environ: environ, Workspace: home}}.reach(plan.Plan{})
	if !r.writable(home+"/old/docker") || r.writable(home+"/other/docker") {
		t.Error("want only the earlier workspace to count")
	}
	must(t, r.checkSettings(docker))
}

func TestSettingsThatASandboxCouldMakeAreRefused(t *testing.T) {
	home := tree(t)
	r := newReach(state.Dirs{State: t.TempDir()}, []string{"HOME=" + home}, []string{home + "/.config"})
	must(t, r.checkSettings(docker))
	if err := r.checkSettings(podman); err == nil || !strings.Contains(err.Error(), home+"/.config/containers") {
		t.Errorf("got %v", err)
	}
}

func TestPruneRunsNoEngineFromALaterWorkspace(t *testing.T) {
	root := tree(t, "tools/docker")
	dirs, program := state.Dirs{State: root + "/state"}, root+"/tools/docker"
	must(t, os.WriteFile(program, []byte("#!/bin/sh\n: > "+root+"/ran\n"), 0o644))
	must(t, os.Chmod(program, 0o755))
	s, err := makeStage(stagesDir(dirs), record{Version: 1, Engine: docker, Program: program})
	must(t, err)
	must(t, s.lock.Close())
	must(t, os.MkdirAll(dirs.Workspace(root+"/tools"), 0o700))
	found := Prune(dirs, nil)
	if _, err := os.Stat(root + "/ran"); err == nil || len(found) != 1 || found[0].Err == nil {
		t.Fatalf("the engine ran, or the stage was not kept: %v", found)
	}
	must(t, os.Remove(dirs.Workspace(root+"/tools")))
	must(t, Prune(dirs, nil)[0].Err)
	_, err = os.Stat(root + "/ran")
	must(t, err)
}

func TestNoLimitOnProcessesIsNeverZero(t *testing.T) {
	if args := limitArgs(&engine{kind: podman}, &link.Expect{}); !slices.Equal(args, []string{"--pids-limit=4194304"}) {
		t.Errorf("got %q", args)
	}
}

func TestSnapIsRecognised(t *testing.T) {
	for said, want := range map[string]bool{
		"exec " + plan.Binary + ": operation not permitted":  true,
		`exec user process caused "operation not permitted"`: true,
		"exec " + plan.Binary + ": exec format error":        false,
		"error mounting /etc: operation not permitted":       false,
	} {
		if message := (&notRun{engine: docker, said: said}).Error(); strings.Contains(message, "snap") != want {
			t.Errorf("got %q", message)
		}
	}
}
