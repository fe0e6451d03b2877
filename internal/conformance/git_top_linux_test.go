package conformance

import (
	"strings"
	"testing"
)

func TestHalfACheckoutFromASubdirectoryIsReported(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.host(`rm .env; echo x >old; git add old; git commit -qm old; git checkout -qb feat
		git rm -q old; echo feat | tee a sub/b "it's new"; git add -A; git commit -qm feat; git checkout -q main`)
	w.enterLayout("subdirectory")
	w.sh("false").says("--write " + w.workspace)
	r := w.sh("git checkout -q feat; true").says("index changed for files outside", "--write "+w.workspace)
	w.holds("a", "a\n")
	for line := range strings.Lines(r.stderr) {
		if strings.Contains(line, "git --literal-pathspecs") {
			w.host(line)
		}
	}
	w.hostStatus("git status --short; cat ../a").prints("feat\n")

	w.sh("git checkout -q main", "--write", w.workspace).ok().silent()
	w.holds("a", "a\n")
	// The user's own work on the host is no cause for a notice.
	p := w.start("echo ready; read _; echo x >b; git add b").expect("ready")
	w.host("cd ..; echo mine >a; git add a; git rm -q old")
	p.send("\n").wait().ok().silent()
}
