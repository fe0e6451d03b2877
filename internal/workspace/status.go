package workspace

import (
	"io/fs"
	"os"
	"strings"
)

// Info describes a workspace. Branch and Subject come from the sandbox.
type Info struct {
	Mode     Mode   `json:"mode"`
	Checkout string `json:"checkout"`
	// Size is the bytes kept for it, outside the checkout.
	Size int64 `json:"size"`
	// Branch, Commit and Subject are those of a clone's HEAD, if it has them.
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Changed counts the files that a diff would show.
	Changed     int `json:"changed"`
	Checkpoints int `json:"checkpoints"`
}

// Describe says what is kept. With an error, it still returns what it found.
func (w *Workspace) Describe() (Info, error) {
	info := Info{Mode: w.config.Mode, Checkout: w.config.Checkout, Size: size(w.config.Dir)}
	if w.config.Mode == None || !Kept(w.config.Dir) {
		return info, nil
	}
	err := w.use("describe the workspace", func(o *operation) error {
		info.Checkpoints = len(o.History)
		// The caller may have no policy to say what is hidden.
		for _, name := range o.EverHidden {
			o.hidden = append(o.hidden, string(name))
		}
		_, _, changes, err := o.changesSince(o.Base)
		if info.Changed = len(changes); err != nil || o.config.Mode != Git {
			return err
		}
		git, err := o.work.reader()
		if err != nil {
			return err
		}
		// These fail when HEAD is detached or unborn.
		branch, _ := git.Text("symbolic-ref", "-q", "--short", "HEAD")
		last, _ := git.Text("log", "-1", "--no-show-signature", "--format=%H %s")
		info.Branch = branch[:min(len(branch), 256)]
		if commit, subject, _ := strings.Cut(last, " "); isID(commit) {
			info.Commit, info.Subject = commit, subject[:min(len(subject), 256)]
		}
		return nil
	})
	return info, err
}

// size adds up the files that can be reached. It opens none, and cannot be led out of dir.
func size(dir string) (total int64) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
