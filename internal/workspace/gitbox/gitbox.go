// Package gitbox runs git in a throw-away sandbox that has no network and sees
// only the system and what it is shown. Whatever a repository's configuration,
// hooks or links make git do there, they cannot reach the host.
package gitbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// Private is a directory inside for mounts that have no path of their own.
const Private = "/.paddock"

// Config describes a box.
type Config struct {
	Backend backend.Backend
	// Fallback, if set, returns another back end for when that one cannot run git, or nil.
	Fallback func(hostHasGit bool) backend.Backend
	// Git is the host's, or "" if it has none.
	Git Program
	// Mounts may come in any order.
	Mounts []plan.Mount
	Covers []plan.Cover
	// Ignore is the content of the user's own list of ignored files.
	Ignore []byte
	// Lifetime ends a git that waits for ever, as on a pipe named .gitignore. 0 is no limit.
	Lifetime time.Duration
}

// Box is a running sandbox. It runs any number of commands, also at once.
type Box struct {
	git Program
	// search is PATH inside.
	search   string
	instance backend.Instance
	client   *link.Client
}

// Start starts a box. The caller closes it.
func Start(config Config) (box *Box, err error) {
	if err = errNoGit; config.Git != "" {
		box, err = start(config)
	}
	if err == nil || config.Fallback == nil {
		return box, err
	}
	if config.Backend = config.Fallback(config.Git != ""); config.Backend == nil {
		return nil, err
	}
	if !config.Backend.Features().Image {
		return start(config)
	}
	config.Git = ""
	if box, err = start(config); err != nil {
		return nil, err
	}
	return box.useImagesGit()
}

// useImagesGit closes the box if its image has none.
func (b *Box) useImagesGit() (*Box, error) {
	b.git, b.search = "git", systemPath
	name := ""
	if imaged, ok := b.instance.(interface{ ImageName() string }); ok {
		name = imaged.ImageName()
	}
	if imaged, ok := b.instance.(backend.Imaged); ok {
		b.search = cmp.Or(state.Getenv(imaged.ImageEnv())("PATH"), systemPath)
	}
	if err := b.In("/").Run("version"); err != nil {
		b.Close()
		return nil, fmt.Errorf("git workspaces, diff, apply, checkpoint and undo need git, and here it has to come from the image %s: %w\n"+
			"use an image with git 2.34 or later", text.Escape(name), err)
	}
	return b, nil
}

func start(config Config) (*Box, error) {
	mounts := slices.Concat(config.Git.mounts(), []plan.Mount{
		{Kind: plan.Tmpfs, Path: Private + "/tmp"},
		{Kind: plan.File, Path: Private + "/ignore", Data: config.Ignore},
		{Kind: plan.File, Path: Private + "/gitconfig", Data: []byte("[safe]\ndirectory = *\n")},
	}, config.Mounts)
	slices.SortStableFunc(mounts, func(a, b plan.Mount) int { return strings.Compare(a.Path, b.Path) })
	instance, err := config.Backend.Start(func() (plan.Plan, error) {
		return plan.Plan{Mounts: mounts, Covers: config.Covers, Workspace: "/"}, nil
	})
	if err != nil {
		return nil, err
	}
	b := &Box{git: config.Git, search: config.Git.searchPath(), instance: instance}
	b.client = link.NewClient(instance.Link(), func(_ link.Connect, conn link.Duplex) { _ = conn.Close() })
	setup := &link.Setup{Lifetime: uint64(config.Lifetime.Milliseconds())}
	for _, m := range mounts {
		if m.Writable || m.Kind == plan.Tmpfs {
			setup.Writable = append(setup.Writable, m.Path)
		}
	}
	if _, err := b.client.Setup(setup); err != nil {
		return nil, instance.Explain(fmt.Errorf("cannot set up a sandbox for git: %w", err))
	}
	return b, nil
}

// Close ends every process in the box.
func (b *Box) Close() {
	b.instance.Stop()
	<-b.client.Done()
}

// In returns a git that runs in a directory of the box, with more variables.
func (b *Box) In(dir string, env ...string) Git { return Git{box: b, dir: dir, env: env} }

// environ holds settings that beat a repository's own. They keep git quick and
// predictable; the sandbox is what makes it safe.
func (b *Box) environ() []string {
	env := []string{
		"PATH=" + b.search, "HOME=" + Private + "/tmp", "TMPDIR=" + Private + "/tmp", "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + Private + "/gitconfig",
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=file", "GIT_TERMINAL_PROMPT=0",
	}
	settings := [][2]string{
		{"core.fsmonitor", ""}, {"core.hooksPath", "/dev/null"}, {"core.excludesFile", Private + "/ignore"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"},
	}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s[1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
}
