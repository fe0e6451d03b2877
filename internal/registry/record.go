package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	recordName    = "sandbox.json"
	recordVersion = 1
)

// Setting gives a policy key one value, as a flag does.
type Setting struct {
	// Source is the flag's name, for messages.
	Source string `json:"source"`
	Key    string `json:"key"`
	Value  string `json:"value"`
}

// Spec is how a sandbox was asked for. The policy is made from it at each start,
// so a change to a policy file takes effect then. It holds no secret's value.
type Spec struct {
	// Workspace is a real path, and PolicyFiles are absolute.
	Workspace   string    `json:"workspace"`
	Profiles    []string  `json:"profiles,omitempty"`
	PolicyFiles []string  `json:"policy_files,omitempty"`
	Settings    []Setting `json:"settings,omitempty"`
	AllowHome   bool      `json:"allow_home,omitempty"`
}

// Bare reports whether a spec asks for nothing but its workspace.
func (s Spec) Bare() bool { return s.Equal(Spec{Workspace: s.Workspace}) }

// Equal reports whether two specs ask for the same.
func (s Spec) Equal(other Spec) bool {
	return s.Workspace == other.Workspace && s.AllowHome == other.AllowHome && slices.Equal(s.Profiles, other.Profiles) &&
		slices.Equal(s.PolicyFiles, other.PolicyFiles) && slices.Equal(s.Settings, other.Settings)
}

// Record is what is kept of a sandbox between starts.
type Record struct {
	Version int `json:"version"`
	// Lasting is false for a run, which ends with its command.
	Lasting bool `json:"lasting"`
	Spec
	// Live are the changes made with "paddock set", on top of the spec.
	Live []Setting `json:"live,omitempty"`
	// Mode is the workspace's, which is fixed while it holds work.
	Mode    string    `json:"mode"`
	Started time.Time `json:"started"`
	// PID was the supervisor's. It means nothing unless the lock is held.
	PID int `json:"pid"`
	// Parents are a child's parent and those above it, the nearest last. Its Mode may be "shared".
	Parents []string `json:"parents,omitempty"`
	// Container is set if the last start was on that back end.
	Container *Container `json:"container,omitempty"`
	// Mirrored is set if the last start had only a copy of the workspace.
	Mirrored bool `json:"mirrored,omitempty"`
	// Tmux is set for a run whose command is in a tmux session.
	Tmux *Tmux `json:"tmux,omitempty"`
}

// Tmux is what it takes to attach to a run again.
type Tmux struct {
	Session string `json:"session"`
	// Digest stands for the command line, which may hold what must not be kept.
	Digest string `json:"digest"`
}

// Container is what it takes to run git in a container once the policy no longer loads.
type Container struct {
	Engine string `json:"engine,omitempty"`
	Image  string `json:"image,omitempty"`
	Pull   string `json:"pull,omitempty"`
	// Writable are the host's paths that the sandbox could write.
	Writable []string `json:"writable,omitempty"`
}

// Record reads the sandbox's record. The error is fs.ErrNotExist if it has never started.
func (e Entry) Record() (record Record, err error) {
	path := filepath.Join(e.Dir, recordName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, err
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	// A later format may not decode, and is not to be taken for damage.
	if err != nil && record.Version <= recordVersion {
		return record, fmt.Errorf("cannot read %s: %w\nrepair it, or remove the sandbox with paddock rm --force %s", path, err, e.Name)
	}
	if record.Version != recordVersion {
		return Record{}, fmt.Errorf("%s is in format %d, which this Paddock does not know\nupgrade to use it", path, record.Version)
	}
	return record, nil
}

// Save replaces the record, whole or not at all. A durable one survives a power
// cut, which costs more than a short run does.
func (c *Claim) Save(record Record, durable bool) error {
	record.Version = recordVersion
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	path := filepath.Join(c.Dir, recordName)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		if _, err = file.Write(data); err == nil && durable {
			err = file.Sync()
		}
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return fmt.Errorf("cannot record the sandbox: %w\nmake room there, and try again", err)
	}
	return nil
}

// WorkDir is where the sandbox's clone and checkpoints are kept.
func (e Entry) WorkDir() string { return filepath.Join(e.Dir, "work") }

// LocksDir is where sandboxes lock what they share, such as a checkout.
func (e Entry) LocksDir() string { return filepath.Join(e.Dir, "..", "..", "locks") }
