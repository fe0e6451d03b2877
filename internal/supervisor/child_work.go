package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

const applyTime = 10 * time.Minute

// checkClonable refuses a clone that would show a child more than this sandbox sees.
func (s *Supervisor) checkClonable() error {
	const fix = "\ngive the child the workspace shared"
	if s.Policy().Workspace.Mode.Value == string(workspace.None) {
		return errors.New("the parent's workspace mode is none, so there is no repository to clone" + fix)
	}
	repo, err := gitrepo.Discover(s.loaded.Workspace, s.loaded.Home)
	switch {
	case err != nil:
		return err
	case repo == nil:
		return fmt.Errorf("%s is not in a git repository, so there is nothing to clone"+fix, text.Escape(s.loaded.Workspace))
	case s.layout.Source != "" && repo.Top == s.layout.Path:
	case s.layout.Source != "" || !s.View().Shows(repo.Top) || !s.View().Shows(repo.CommonDir):
		return fmt.Errorf("the parent does not see the repository at %s, so a child gets no clone of it"+fix, text.Escape(repo.Top))
	}
	return nil
}

// asParent describes this sandbox's files to a child's workspace.
func (s *Supervisor) asParent() *workspace.Parent {
	return &workspace.Parent{Layout: s.layout, Unseen: s.View().Unseen(), Guarded: s.View().GuardedPaths(), Run: s.runApply}
}

func (s *Supervisor) runApply(stdin io.Reader, stdout io.Writer) error {
	input, feed, err := drain.InputPipe()
	if err != nil {
		return err
	}
	defer feed.Close()
	output, err := drain.NewPipe(stdout)
	if err != nil {
		return errors.Join(err, input.Close())
	}
	command := s.Command()
	err = command.Start(&link.Exec{
		Args: []string{plan.Binary, workspace.ApplyRole}, Dir: "/", Streams: [3]link.Stream{link.Attached, link.Attached, link.Attached},
	}, input, output.Writer, output.Writer)
	if _ = input.Close(); err != nil {
		output.Abandon()
		return err
	}
	output.Start()
	// A command of the sandbox's could stop it, and the checkout's lock is held meanwhile.
	defer time.AfterFunc(applyTime, func() { _ = command.Kill() }).Stop()
	go func() {
		_, _ = io.Copy(feed, stdin) // the command tells of what it has missed
		_ = feed.Close()
	}()
	exited, err := command.Wait()
	if err = cmp.Or(err, output.Finish(nil)); err == nil && exited.Status != 0 {
		err = fmt.Errorf("exit status %d", exited.Status)
	}
	return err
}

func (s *Supervisor) applyChild(p api.ChildName) (api.ChildApplied, error) {
	result := api.ChildApplied{Files: []api.AppliedFile{}, Notes: []string{}}
	entry, err := s.Registry().Find(p.Name)
	if err != nil {
		return result, err
	}
	record, err := entry.Record()
	switch {
	case err != nil:
		return result, err
	case !slices.Contains(record.Parents, s.claim.Name) || record.Workspace != s.loaded.Workspace:
		return result, fmt.Errorf("%s is not a child of %s\nthe user can take its work with paddock apply %[1]s", p.Name, s.claim.Name)
	case record.Mode == api.WorkspaceShared:
		return result, errShared(entry, record)
	case !workspace.Kept(entry.WorkDir()):
		return result, nil
	}
	if err := s.checkClonable(); err != nil {
		return result, err
	}
	s.activity.count(+1)
	defer s.activity.count(-1)
	config := bareWorkspace(s.host, entry, record)
	config.Parent, config.Gone = s.asParent(), true
	applied, err := workspace.Open(config).ApplyToParent()
	if err != nil {
		return result, err
	}
	for _, file := range applied.Files {
		result.Files = append(result.Files, api.AppliedFile{Path: file.Path, Status: file.Status})
	}
	s.RecordChange("apply "+p.Name, fmt.Sprintf("files written: %d", len(result.Files)))
	if err := checkApplied(s.host, entry); err != nil {
		result.Notes = append(result.Notes, err.Error())
	} else if claim, err := s.Registry().Claim(p.Name); err == nil {
		defer claim.Release()
		dropIfApplied(s.host, entry, record)
	}
	return result, nil
}

// dropIfApplied leaves only the log of a child that has ended, unless it holds work. The caller has its name.
func dropIfApplied(host Host, entry registry.Entry, record registry.Record) {
	if !workspace.Kept(entry.WorkDir()) || checkApplied(host, entry) != nil {
		return
	}
	if err := Stored(host, entry, record).Remove(); err != nil {
		host.Notify(err.Error())
	}
}

func errShared(entry registry.Entry, record registry.Record) error {
	return fmt.Errorf("%s is a child that works on its parent's own files\nname the sandbox %s instead", entry.Name, record.Parents[len(record.Parents)-1])
}
