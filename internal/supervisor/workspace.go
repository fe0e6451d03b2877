package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/workspace"
)

// Workspace opens a sandbox's workspace, whether the sandbox runs or not. A clone
// stays usable when its checkout has gone. Unless to is "", it is applied there.
func Workspace(host Host, entry registry.Entry, to string) (*workspace.Workspace, error) {
	record, err := entry.Record()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the sandbox %s has never started\nremove it with paddock prune", entry.Name)
	}
	if err != nil {
		return nil, err
	}
	if record.Mode == api.WorkspaceShared {
		return nil, errShared(entry, record)
	}
	config := bareWorkspace(host, entry, record)
	config.Pause = func() (func(), error) { return remote.Pause(entry) }
	if record.Mirrored {
		config.Pause = func() (func(), error) { return pauseMirrored(host, entry) }
		if err := moveWorkspace(entry, pullWorkspace); err != nil {
			return nil, err
		}
	}
	if config.Gone = orphaned(entry, record); config.Gone {
		record.PolicyFiles = slices.DeleteFunc(record.PolicyFiles, gone)
	} else if config.Hidden, err = hiddenBy(host, record); err != nil {
		return nil, err
	}
	config.Gone = config.Gone || len(record.Parents) > 0 // its parent's policy in force is not on record
	if to != "" {
		if config.To, err = filepath.Abs(to); err == nil {
			config.To, err = filepath.EvalSymlinks(config.To)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot apply to %s: %s\nname the top of a checkout", text.Escape(to), text.Escape(err.Error()))
		}
		// The policy is read where the sandbox would have started.
		start, _ := filepath.Rel(workspace.Open(config).Root(), record.Workspace)
		if record.Workspace = filepath.Join(config.To, start); gone(record.Workspace) {
			record.Workspace = config.To
		}
		hidden, err := hiddenBy(host, record)
		if err != nil {
			return nil, err
		}
		config.Hidden = append(config.Hidden, hidden...)
	}
	return workspace.Open(config), nil
}

func hiddenBy(host Host, record registry.Record) ([]string, error) {
	host.Notify = nil
	loaded, err := Load(host, record)
	if err != nil {
		return nil, err
	}
	return view.Hidden(loaded.Policy, loaded.Workspace, host.Environ)
}

func gone(path string) bool {
	_, err := os.Stat(path)
	return hostpath.Missing(err)
}

// orphaned reports a clone whose starting directory was moved or removed.
func orphaned(entry registry.Entry, record registry.Record) bool {
	return record.Mode == string(workspace.Git) && gone(record.Workspace) && !gone(workspace.Clone(entry.WorkDir()))
}

// CheckPresent says how to get at a sandbox's work if its directory has gone.
func CheckPresent(host Host, entry registry.Entry, record registry.Record) error {
	if !orphaned(entry, record) {
		return nil
	}
	return fmt.Errorf("%s, where %s was started, has gone; its work is safe in %s\n"+
		"move the directory back, or see the work with paddock diff %[2]s and take it with %[4]s",
		text.Escape(record.Workspace), entry.Name, text.Escape(workspace.Clone(entry.WorkDir())), applyCommand(host, entry, record))
}

// applyCommand is the one that works for a sandbox as things stand.
func applyCommand(host Host, entry registry.Entry, record registry.Record) string {
	command := "paddock apply " + entry.Name
	if !orphaned(entry, record) {
		return command
	}
	if top := Stored(host, entry, record).Root(); !gone(top) {
		return command + " --to " + text.Shell(top)
	}
	return command + " --to DIR"
}
