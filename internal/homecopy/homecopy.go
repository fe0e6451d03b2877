// Package homecopy lends one of the user's settings or login files to a private
// home for the length of a run. What a command adds to the copy stays with the
// workspace. Only tokens ever travel back.
//
// A bind mount would not do: it breaks when either side saves by rename, and it
// would let a command write settings that run outside.
package homecopy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/settings"
	"github.com/paddock/paddock/internal/text"
)

// pollInterval is how long a new token takes to reach the other side.
const pollInterval = 200 * time.Millisecond

// Config describes one file.
type Config struct {
	// Home is the private home on the host, and Name the file's path in it.
	Home, Name string
	// Source is the user's file. It passes through no link, and may be missing or "".
	Source string
	// StateDir belongs to the workspace, and SharedDir to all of them.
	StateDir, SharedDir string
	// Filter makes what the sandbox is given from what Source holds.
	Filter func(settings.Doc) settings.Doc
	// Tokens, Details and Carry are as in the policy.
	Tokens, Details, Carry []settings.Pattern
	// Diverted, if it is not nil, is the content of a file that needs a StandIn.
	Diverted []byte
	Notify   func(message string)
}

// Copy is a file that is lent. The caller closes it.
type Copy struct {
	Config
	home *os.Root
	// Every change is made under mutex and turn. Each run that uses the copy
	// shares a lock on users.
	mutex       sync.Mutex
	turn, users *os.File
	// statePath and sharedPath are prefixes of file names.
	statePath, sharedPath string

	done    chan struct{}
	polling sync.WaitGroup
}

// Open makes the copy, after settling whatever a crashed run has left in it.
func Open(config Config) (*Copy, error) {
	c := &Copy{
		Config: config, done: make(chan struct{}),
		statePath: config.StateDir + "/" + digest(config.Name), sharedPath: config.sharedPrefix(),
	}
	if err := c.open(); err != nil {
		c.release()
		return nil, err
	}
	if len(c.Tokens) > 0 {
		c.polling.Go(c.poll)
	}
	return c, nil
}

func (c *Copy) open() (err error) {
	if err := errors.Join(os.MkdirAll(c.StateDir, 0o700), os.MkdirAll(c.SharedDir, 0o700)); err != nil {
		return err
	}
	if c.home, err = os.OpenRoot(c.Home); err != nil {
		return err
	}
	if c.turn, err = openLock(c.SharedDir + "/" + digest(c.Name) + ".lock"); err != nil {
		return err
	}
	if c.users, err = openLock(c.statePath + ".users"); err != nil {
		return err
	}
	return c.update(func(r *round) error {
		if err := r.claim(); err != nil {
			return err
		}
		if err := hostpath.Flock(int(c.users.Fd()), syscall.LOCK_SH); err != nil {
			return err
		}
		if err := r.returnTokens(); err != nil {
			return err
		}
		r.carryStandIn()
		if err := r.lend(); err != nil {
			return err
		}
		return r.fillStandIn()
	}, settled)
}

// poll keeps tokens in step. It takes the lock only when a file has changed.
func (c *Copy) poll() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var last string
	for failures := 0; ; {
		select {
		case <-c.done:
			return
		case <-ticker.C:
		}
		now := stamp(c.home.Stat(c.Name)) + stamp(os.Stat(c.Source)) + stamp(os.Stat(c.sharedFile()))
		if now == last {
			continue
		}
		switch err := c.update((*round).keepInStep, moving); {
		case err == nil:
			last, failures = now, 0
		case errors.Is(err, errGarbage):
			last = now
		default:
			// One failure is as a rule a file that is half written.
			if failures++; failures == 10 {
				c.complain(err)
			}
		}
	}
}

func stamp(info fs.FileInfo, err error) string {
	if err != nil {
		return "-"
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano(), info.Mode())
}

// Close returns the newest tokens. The last run to use the copy also takes back
// what was lent, so that a later run without it finds no login. Call it once
// every process inside is dead.
func (c *Copy) Close() {
	close(c.done)
	c.polling.Wait()
	defer c.release()
	err := c.update(func(r *round) error {
		if err := r.returnTokens(); err != nil {
			return err
		}
		r.carryStandIn()
		// A failed attempt must not leave this run counted while another one closes.
		_ = hostpath.Flock(int(c.users.Fd()), syscall.LOCK_UN)
		if hostpath.Flock(int(c.users.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
			return r.write(r.inside)
		}
		defer hostpath.Flock(int(c.users.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing it unlocks too
		return r.takeBack()
	}, settled)
	if err != nil {
		c.complain(err)
	}
}

func (c *Copy) complain(err error) {
	c.Notify(fmt.Sprintf("cannot keep ~/%s in step with the sandbox's copy: %s\nfix that, then start the same sandbox in this workspace to try again",
		text.Escape(c.Name), text.Escape(err.Error())))
}

func (c *Copy) release() {
	_ = c.turn.Close()
	_ = c.users.Close()
	if c.home != nil {
		_ = c.home.Close()
	}
}

// update runs change on the files as they are, and again if one changes meanwhile.
func (c *Copy) update(change func(*round) error, when timing) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := lock(c.turn); err != nil {
		return err
	}
	defer hostpath.Flock(int(c.turn.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing it unlocks too
	for range 5 {
		r := &round{Copy: c}
		if err = r.read(when); err == nil {
			err = change(r)
		}
		if !errors.Is(err, errChanged) {
			break
		}
	}
	return err
}

func digest(s string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(s))) }
