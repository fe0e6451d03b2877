package homecopy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/settings"
)

// timing says what to make of a file that cannot be read.
type timing bool

const (
	// moving is during a run, when it may be half written.
	moving timing = false
	// settled is at the start or the end, when a spoilt copy is replaced.
	settled timing = true
)

var errGarbage = errors.New("the sandbox's copy cannot be read")

// record is what a workspace remembers of one copy.
type record struct {
	Version int `json:"version"`
	// Lent is what was last laid over the copy, in the file's own format. It is
	// empty between runs, unless one has crashed.
	Lent string `json:"lent"`
	// Source is the file that Lent came from.
	Source *string `json:"source,omitempty"`
	// Retired holds the digests of tokens that have been replaced.
	Retired []string `json:"retired"`
	// Diverted is what the stand-in was filled with.
	Diverted []byte `json:"diverted"`
}

// round is one look at a file's three versions, under the lock.
type round struct {
	*Copy
	record record
	// lent is nil if nothing is.
	lent                             settings.Doc
	inside, host, shared             settings.Doc
	insideData, hostData, sharedData []byte
}

func (c *Copy) sharedFile() string { return c.sharedPath + ".json" }

func (r *round) read(when timing) (err error) {
	if err := r.readRecord(); err != nil {
		return err
	}
	if r.hostData, err = readHost(r.Source); err == nil {
		r.host, err = settings.Parse(r.Name, r.hostData)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Source, err)
	}
	if when == moving && r.hostData != nil && len(r.hostData) == 0 {
		return errChanged // not a logout, but a save that has only begun
	}
	if r.sharedData, err = readHost(r.sharedFile()); err == nil {
		r.shared, err = settings.Parse(r.Name, r.sharedData)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.sharedFile(), err)
	}

	if when == settled {
		if err := clearWay(r.home, r.Name); err != nil {
			return err
		}
	}
	if r.insideData, err = readIn(r.home, r.Name); err == nil {
		r.inside, err = settings.Parse(r.Name, r.insideData)
	}
	if err != nil && when == moving {
		return errGarbage
	} else if err != nil {
		r.inside, r.insideData = settings.Doc{}, nil
		return r.home.Remove(r.Name)
	}
	return nil
}

func (r *round) readRecord() error {
	name := r.statePath + ".json"
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	if err = json.Unmarshal(data, &r.record); err == nil && r.record.Lent != "" {
		r.lent, err = settings.Parse(r.Name, []byte(r.record.Lent))
	}
	if err != nil || r.record.Version != 1 {
		return errors.New(name + " is damaged or from another version, and can be removed")
	}
	return nil
}

func (r *round) save() error {
	r.record.Version, r.record.Lent, r.record.Source = 1, "", nil
	if r.lent != nil {
		lent, err := settings.Format(r.Name, r.lent)
		if err != nil {
			return err
		}
		r.record.Lent, r.record.Source = string(lent)+"\n", &r.Source
	}
	data, err := json.Marshal(r.record)
	if err != nil {
		return err
	}
	name := r.statePath + ".json"
	if err := os.WriteFile(name+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// own is the part of the copy that commands have added.
func (r *round) own() settings.Doc {
	return settings.Except(settings.Minus(r.inside, r.lent), slices.Concat(r.Tokens, r.Details))
}

// offer is what would be lent now.
func (r *round) offer() settings.Doc {
	return r.Filter(settings.Over(r.host, r.sharedLogins()))
}

// lend lays the user's file over what commands have added.
func (r *round) lend() error {
	offer := r.offer()
	if err := r.write(settings.Over(r.own(), offer)); err != nil {
		return err
	}
	r.retire(offer)
	r.lent = offer
	return r.save()
}

func (r *round) keepInStep() error {
	if err := r.returnTokens(); err != nil {
		return err
	}
	if settings.Equal(r.offer(), r.lent) && !r.holdsRetired(r.inside) {
		return nil
	}
	return r.lend()
}

func (r *round) takeBack() error {
	if err := r.write(r.own()); err != nil {
		return err
	}
	r.lent, r.record.Diverted = nil, nil
	_ = os.Remove(r.StandIn())
	return r.save()
}

// write makes doc the copy. With nothing to hold there is no file, which is how
// some programs tell that nobody has logged in.
func (r *round) write(doc settings.Doc) error {
	if len(doc) == 0 {
		if err := stillHolds(r.home, r.Name, r.insideData); err != nil {
			return err
		}
		if err := r.home.Remove(r.Name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if old, err := settings.Parse(r.Name, r.insideData); err == nil && settings.Equal(old, doc) {
		return nil
	}
	data, err := settings.Format(r.Name, doc)
	if err != nil {
		return err
	}
	return replace(r.home, r.Name, data, 0o600, func(*os.File) error { return stillHolds(r.home, r.Name, r.insideData) })
}
