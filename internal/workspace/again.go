package workspace

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/workspace/livetree"
)

// origin returns the snapshot that changes are measured from.
func (o *operation) origin() (string, error) {
	switch {
	case o.Base == "":
		return "", ErrNoCheckpoint
	case !o.config.All:
		return o.Base, nil
	case o.config.Mode == Direct && len(o.History) > 0:
		return o.History[0].Tree, nil
	case o.Seed == "":
		return "", errors.New("this clone was made before its first state was kept\nleave out --all")
	}
	return o.Seed, nil
}

// visibleChanges compares two snapshots, outside the hidden paths.
func (o *operation) visibleChanges(git store, from, to string) ([]change, error) {
	changes, err := git.changes(from, to)
	return slices.DeleteFunc(changes, func(c change) bool { return o.isHidden(c.Path) }), err
}

// withApplied joins the changes since the seed and those since the last apply.
// A file that still is as it was last applied has no edit of the user's to merge.
func withApplied(tree *livetree.Tree, sinceSeed, pending []change) []change {
	joined := slices.Clone(sinceSeed)
	at := map[string]int{}
	for i, c := range joined {
		at[c.Path] = i
	}
	for _, c := range pending {
		if i, ok := at[c.Path]; !ok {
			joined = append(joined, c)
		} else if now, err := tree.Read(c.Path, io.Discard); err == nil && now == c.Old {
			joined[i] = c
		}
	}
	slices.SortFunc(joined, func(a, b change) int { return strings.Compare(a.Path, b.Path) })
	return joined
}
