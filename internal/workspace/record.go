package workspace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/paddock/paddock/internal/text"
)

// version is that of everything in Config.Dir.
const version = 1

// record is what is known of a workspace. It is replaced in one step.
type record struct {
	Version  int
	Mode     Mode
	Checkout exact
	// Top is the directory that snapshots' paths start from. It is settled once,
	// so that a repository made inside cannot shift them.
	Top exact
	// Base is the snapshot that changes are measured from: the clone as seeded
	// and applied, or the live checkout as last checkpointed or restored.
	Base string
	// Seed is the first Base of a clone.
	Seed string
	// Branched is a snapshot whose whole content a branch has delivered.
	Branched string
	// Known are commits that came from the checkout, or were brought to it.
	Known []string
	// Applied are commits whose files have reached the checkout.
	Applied []string
	// Linked are the commits of submodules that a delivered branch needs.
	Linked   []string
	Pointers []pointer
	// EverHidden are the paths that some checkpoint may lack because they were hidden.
	EverHidden []exact
	// Public are the .env files that are tracked, and so not hidden.
	Public []exact
	// Remotes are those that the clone was given.
	Remotes []string
	History []Checkpoint
}

// exact is a string that JSON keeps even if it is not UTF-8.
type exact string

func (e exact) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(e)), nil }

func (e *exact) UnmarshalText(data []byte) error {
	s, err := strconv.Unquote(string(data))
	*e = exact(s)
	return err
}

// loadRecord returns an empty record if there is none.
func loadRecord(path string) (r record, err error) {
	err = load(path, &r, &r.Version)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

func load(path string, value any, found *int) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	// A later format may not decode, and is not to be taken for damage.
	if err != nil && *found <= version {
		return fmt.Errorf("cannot read %s: %s\ncopy out what you need from beside it, then remove the sandbox with --force", text.Escape(path), text.Escape(err.Error()))
	}
	if *found != version {
		return fmt.Errorf("%s has version %d, and this paddock reads version %d\nuse the paddock that wrote it", text.Escape(path), *found, version)
	}
	return nil
}

// save replaces a file of the workspace in one step.
func (o *operation) save(name string, value any) error {
	file, err := os.CreateTemp(o.scratch, "")
	if err != nil {
		return stateFailure(err)
	}
	if err = cmp.Or(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), o.path(name))
	}
	if err != nil {
		return stateFailure(err)
	}
	return nil
}

func (o *operation) saveRecord() error {
	o.Version, o.Mode, o.Checkout, o.Top = version, o.config.Mode, exact(o.config.Checkout), exact(o.top)
	return o.save(recordFile, o.record)
}
