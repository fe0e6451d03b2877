package saves

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/tree"
	"github.com/paddock/paddock/internal/volume"
)

// These lie beside a copy. No session's ID has a dot.
const (
	labelFile    = ".json"
	manifestFile = ".manifest"
	// draftFile is a label that is being written.
	draftFile = ".new"
	// claimFile has the boot, and an ID that no sandbox has had yet. A server that finds the record marked under that ID has lost nothing.
	claimFile = ".claim"
)

// label says what a copy's directory holds. One without a label is of no use.
type label struct {
	Boot string `json:"boot"`
	// Working is the ID under which sandboxes have had it.
	Working string `json:"working,omitempty"`
	// Equals is the key of the save that it has exactly, or "".
	Equals string `json:"equals,omitempty"`
}

// local is a session's copy on this replica.
type local struct {
	ref store.Ref
	dir string

	// turn is held while the directory is restored, saved or removed, and guards the next three. A size of 0 is unknown.
	turn  chan struct{}
	label label
	size  int64
	// tooLarge is the error of the last save at rest, if that was its cause.
	tooLarge error

	// The keeper's lock guards the rest.

	// id is what this replica has last put in the record as its Copy.
	id string
	// marks counts the calls of Mark, and tried is what it was when the last Save began.
	marks, tried int
	// waiting counts those that have or want the turn, and sandboxes those between CheckOut and CheckIn.
	waiting, sandboxes int
	used               time.Time
}

// Open takes up the copies that an earlier server has left since the machine started, and removes all others.
func Open(config Config) (*Keeper, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, no copy outlasts its server
	k := &Keeper{config: config, boot: cmp.Or(strings.TrimSpace(string(boot)), rand.Text()), copies: map[store.Ref]*local{}}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	workspaces, err := os.ReadDir(config.Dir)
	for _, workspace := range workspaces {
		entries, unread := os.ReadDir(filepath.Join(config.Dir, workspace.Name()))
		err = errors.Join(err, unread)
		for _, entry := range entries {
			session, _, _ := strings.Cut(entry.Name(), ".")
			k.entry(store.Ref{Workspace: workspace.Name(), ID: session})
		}
	}
	for ref, c := range k.copies {
		data, _ := os.ReadFile(c.dir + labelFile)
		if json.Unmarshal(data, &c.label) != nil || c.label.Boot != k.boot || !exists(c.dir) {
			err = errors.Join(err, c.remove())
		}
		c.id = c.label.Working
		claim, _ := os.ReadFile(c.dir + claimFile)
		if id, ours := strings.CutPrefix(string(claim), k.boot+" "); ours && id != "" {
			c.id = id
		} else if err = errors.Join(err, c.unclaim()); c.label == (label{}) {
			delete(k.copies, ref)
		}
	}
	config.DB.OnSignal(deletedTopic, func(s store.Signal) { k.tidySoon(store.Ref{Workspace: s.Workspace, ID: s.ID}) })
	return k, err
}

// entry needs the lock.
func (k *Keeper) entry(ref store.Ref) *local {
	if k.copies[ref] == nil {
		k.copies[ref] = &local{ref: ref, dir: filepath.Join(k.config.Dir, ref.Workspace, ref.ID), turn: make(chan struct{}, 1), used: time.Now()}
	}
	return k.copies[ref]
}

// with runs f in a copy's turn.
func (k *Keeper) with(ctx context.Context, ref store.Ref, f func(*local) error) error {
	k.mu.Lock()
	c := k.entry(ref)
	c.waiting++
	k.mu.Unlock()
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if c.waiting--; c.waiting == 0 && c.sandboxes == 0 && c.id == "" && c.label == (label{}) {
			delete(k.copies, ref)
		}
	}()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return f(c)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isWorking reports whether the directory is the one that the record names.
func (c *local) isWorking(r *record) bool { return r.Copy != "" && c.label.Working == r.Copy }

func (k *Keeper) relabel(c *local, working, equals string) error {
	now := label{k.boot, working, equals}
	data, _ := json.Marshal(now) // it always encodes
	c.label, c.size = now, 0
	// By rename: a server that is killed here would otherwise leave an empty label, and the next would remove the copy.
	if err := os.WriteFile(c.dir+draftFile, data, 0o600); err != nil {
		return err
	}
	return os.Rename(c.dir+draftFile, c.dir+labelFile)
}

// claim comes before a new ID is committed. If it fails, the worst that follows is word of a loss where there is none.
func (k *Keeper) claim(c *local) {
	if os.MkdirAll(filepath.Dir(c.dir), 0o700) == nil {
		_ = os.WriteFile(c.dir+claimFile, []byte(k.boot+" "+c.id), 0o600)
	}
}

// unclaim must succeed before a sandbox gets the copy.
func (c *local) unclaim() error { return os.RemoveAll(c.dir + claimFile) }

func (c *local) unlabel() error {
	c.label, c.size = label{}, 0
	return os.RemoveAll(c.dir + labelFile)
}

func (c *local) remove() error {
	if err := c.unlabel(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(c.dir+draftFile), os.RemoveAll(c.dir+manifestFile), volume.RemoveTree(c.dir))
}

// manifest returns the last one that was kept, and the key of the save that it describes. Without one, the next save is whole.
func (c *local) manifest() (m *tree.Manifest, key string) {
	file, err := os.Open(c.dir + manifestFile)
	if err != nil {
		return nil, ""
	}
	defer file.Close()
	in := bufio.NewReader(file)
	key, _ = in.ReadString('\n')
	if m, err = tree.DecodeManifest(in, tree.Options{}); err != nil {
		return nil, ""
	}
	return m, strings.TrimSuffix(key, "\n")
}

func (c *local) keepManifest(m *tree.Manifest, key string) {
	// One that is cut short does not decode.
	if file, err := os.OpenFile(c.dir+manifestFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err == nil {
		defer file.Close()
		if _, err = file.WriteString(key + "\n"); err == nil {
			_ = m.Encode(file)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
