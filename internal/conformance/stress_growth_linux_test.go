//go:build stress

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/stress"
)

// step is a script on the host. It is measured if it has a name.
type step struct{ name, script string }

// grows runs steps at a usual size and at ten times that, with the size in $N, and checks
// that no step's cost grows much faster.
func grows(t *testing.T, usual int, steps ...step) {
	stress.TempInMemory(t)
	costs := map[string][]usage{}
	for _, size := range []int{usual, 10 * usual} {
		w := stressWorld(t)
		w.setenv("N", fmt.Sprint(size))
		for _, s := range steps {
			costs[s.name] = append(costs[s.name], w.measured(s.script))
		}
	}
	for _, s := range steps {
		if s.name == "" {
			continue
		}
		small, large := costs[s.name][0], costs[s.name][1]
		t.Logf("%s: %d ms and %d MiB for %d, %d ms and %d MiB for %d", s.name, small.cpu, small.peak, usual, large.cpu, large.peak, 10*usual)
		// Twice what is due, since CPU time is noisy. A square would be 100 times.
		if large.cpu > 20*max(small.cpu, 10) || large.peak > 10*small.peak {
			t.Errorf("%s grows faster than its input", s.name)
		}
	}
}

func TestStressGrowthOfRules(t *testing.T) {
	list := func(key, item string) string {
		return fmt.Sprintf(`{ echo '%s = ['; seq $N | sed 's,.*,"%s"\,,'; echo ']'; } > ~/%[1]s.toml`, key, item)
	}
	run := func(key string) step { return step{key, "paddock run --policy ~/" + key + ".toml -- true"} }
	t.Run("hosts", func(t *testing.T) {
		grows(t, 2000, step{"", list("network.allow", "host&.test")}, run("network.allow"),
			step{"policy show", "paddock policy show --policy ~/network.allow.toml >/dev/null"})
	})
	t.Run("paths", func(t *testing.T) {
		setUp := []string{
			"git init -q; mkdir ~/many; seq $N | xargs touch; (cd ~/many; seq $N | xargs mkdir)",
			list("files.read", "~/many/&"), list("files.write", "~/many/&"), list("files.hide", "&"), list("files.readonly", "&"),
		}
		grows(t, 200, step{"", strings.Join(setUp, "\n")}, run("files.read"), run("files.write"), run("files.hide"), run("files.readonly"))
	})
}

func TestStressGrowthOfAWorkspace(t *testing.T) {
	grows(t, 2000,
		step{"", `git init -q; seq 0 $((N / 20)) | xargs mkdir; seq $N | awk '{ f = int($1 / 20) "/" $1; print > f; close(f) }'; git add .; git -c gc.auto=0 commit -qm first`},
		step{"run", "paddock run -- true"},
		step{"first checkpoint", "paddock run --name live --checkpoint -- true"},
		step{"clone", "paddock run --name box --workspace git -- true"},
		step{"", `paddock run --name box -- sh -c 'git ls-files | while read f; do echo more >> $f; done'`},
		step{"diff of every file", "paddock diff box >/dev/null"},
		step{"apply of every file", "paddock apply box >/dev/null"},
		step{"undo of every file", "paddock undo live >/dev/null; git diff --quiet"},
	)
}

func TestStressGrowthOfTheAuditLog(t *testing.T) {
	host := strings.Repeat(strings.Repeat("b", 60)+".", 4) + "test" // so that the larger log overflows
	grows(t, 3000,
		step{"refused connections", `paddock run --name box -- sh -c "for i in \$(seq $((N / 1000))); do probe net-drop tcp ` + host + `:1 1000; done"`},
		step{"logs", `paddock logs box | grep -c denied; test $(du -sm ~/.local/state/paddock/v1/sandboxes/box | cut -f1) -le 13`},
		step{"", `test $N = 3000 || paddock logs box --json | grep -c '"gap"'`},
	)
}

func TestStressGrowthOfOutput(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"bash","arguments":{"command":"yes | head -c '$N'M"},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"` + sessionless + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
	grows(t, 100, step{"a tool's output in MiB", `mkfifo ~/done; { echo '` + call + `'; cat ~/done; } | paddock mcp | { head -n 1 > ~/result; : > ~/done; }; grep -q '"success"' ~/result`})
}

func TestStressGrowthOfSandboxes(t *testing.T) {
	grows(t, 20,
		step{"", "for i in $(seq $N); do paddock up box$i --time 10m; done"},
		step{"ls", `test $(paddock ls | grep -c running) = $N`},
		step{"one more run", "paddock run -- true"},
		step{"stop", "paddock stop $(seq -f box%g $N)"},
		step{"rm", "paddock rm $(seq -f box%g $N)"},
	)
}
