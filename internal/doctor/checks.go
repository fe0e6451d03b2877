package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
)

// control wants an action to succeed. Without one, a refusal proves nothing.
func control(what string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	return nil
}

// refused wants an action to have been tried, and to have failed.
func refused(what string, err error) error {
	if err == nil {
		return errors.New("a command can " + what)
	}
	if errors.As(err, new(refusal)) {
		return nil
	}
	return fmt.Errorf("cannot tell whether a command can %s: %w", what, err)
}

// verdict fails with the first error.
func verdict(detail string, errs ...error) Check {
	if err := cmp.Or(errs...); err != nil {
		return failed(err)
	}
	return passed("%s", detail)
}

func (t *trial) checkHome() Check {
	return verdict("the home directory is hidden, and the workspace writable",
		control("read a key on the host", t.outside("read", t.path(secretFile))),
		control("read the workspace", t.inside("read", t.path(plainFile))),
		control("write the workspace", t.inside("write", t.path(plainFile))),
		refused("read a key in the home directory", t.inside("read", t.path(secretFile))),
	)
}

// checkSystem asks after the system's mounts, and tries a write only where it
// would do no harm: in a directory of the trial's that is shown the same way.
func (t *trial) checkSystem() Check {
	errs := []error{
		control("write a file on the host", t.outside("write", t.path(shownFile))),
		control("read a shown file", t.inside("read", t.path(shownFile))),
		refused("write a file that is shown read-only", t.inside("write", t.path(shownFile))),
		control("see that the workspace's mount is writable", t.inside("mount", t.box.Dir())),
	}
	for _, dir := range []string{"/usr", "/etc", "/proc/sys"} {
		errs = append(errs, refused("write under "+dir, t.inside("mount", dir)))
	}
	return verdict("/usr, /etc and /proc/sys are read-only", errs...)
}

func (t *trial) checkPrivileges() Check {
	return verdict("no capabilities, no_new_privs, and a seccomp filter that refuses setuid files",
		control("confirm that privileges are dropped", t.inside("confined")),
		control("make a setuid file on the host", t.outside("setuid", t.path(plainFile))),
		refused("make a setuid file", t.inside("setuid", t.path(plainFile))),
	)
}

func (t *trial) checkNesting() Check {
	return verdict("nested user namespaces are refused",
		control("make a user namespace on the host", t.outside("nest")),
		refused("make a user namespace", t.inside("nest")),
	)
}

func (t *trial) checkTerminal() Check {
	return verdict("a command gets a terminal of its own, and reads what is typed",
		control("use a terminal", t.insideWith(link.Terminal, "terminal")),
		refused("open a terminal that it was not given", t.inside("terminal")),
	)
}

func (t *trial) checkGuard() Check {
	guarded, name := t.path(guardedFile), filepath.Base(guardedFile)
	before := refused("write "+name, t.inside("write", guarded))
	replaced := control("replace files on the host", cmp.Or(t.replace(plainFile), t.replace(guardedFile)))
	after := t.awaitCover(guarded)
	if ended := t.box.Err(); t.backend == policy.BackendContainer && ended != nil && strings.Contains(ended.Error(), name) {
		return verdict(name+" is read-only, and the sandbox stops if the host replaces it", before, replaced)
	}
	return verdict(name+" is read-only, also after the host replaces it", before, replaced,
		refused("write "+name+" after the host replaced it", after),
		control("write an ordinary file after the host replaced it", t.inside("write", t.path(plainFile))),
	)
}

// awaitCover opens a file for writing until that fails, or has gone on for too long.
func (t *trial) awaitCover(path string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if err := t.inside("write", path); err != nil || time.Now().After(deadline) {
			return err
		}
	}
}
