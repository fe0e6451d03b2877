package layers

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
)

const fixState = "make Paddock's state directory writable, or point XDG_STATE_HOME elsewhere"

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// trustFile names a project file's record. With a file for each, no lock is needed.
func trustFile(dirs state.Dirs, path string) string {
	return filepath.Join(dirs.State, "v1", "trust", hash([]byte(path)))
}

func (p Project) record() string { return "v1 sha256:" + p.Hash + " " + p.Path + "\n" }

// isTrusted takes a record that is unreadable, or of another version, for none.
func isTrusted(dirs state.Dirs, project Project) bool {
	data, err := os.ReadFile(trustFile(dirs, project.Path))
	return err == nil && string(data) == project.record()
}

// Trust lets a project file widen the policy, for as long as it stays unchanged.
func Trust(dirs state.Dirs, project Project) error {
	file := trustFile(dirs, project.Path)
	err := os.MkdirAll(filepath.Dir(file), 0o700)
	if err == nil {
		err = hostfile.ReplaceSynced(file, []byte(project.record()), 0o600)
	}
	if err != nil {
		return failure("record trust in", file, err, fixState)
	}
	return nil
}

// Revoke ends the trust in a workspace's project files, even those that are gone
// or broken, and returns the ones that had a record.
func Revoke(workspace string, environ []string) ([]string, error) {
	l, err := newLoader(Request{Workspace: workspace, Environ: environ})
	if err != nil {
		return nil, err
	}
	var revoked []string
	for _, dir := range l.projectDirs() {
		path := filepath.Join(dir, ProjectFile)
		if err := os.Remove(trustFile(l.Dirs, path)); err == nil {
			revoked = append(revoked, path)
		} else if !hostpath.Missing(err) {
			return revoked, failure("revoke the trust in", path, err, fixState)
		}
	}
	return revoked, nil
}

// Widens lists what a project file can do only once it is trusted. It judges
// against the defaults, because the user's other layers may change.
func (p Project) Widens() []policy.Entry {
	_, ignored := policy.Narrow(policy.Default(), p.Policy)
	return ignored
}
