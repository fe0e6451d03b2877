package vm

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
)

func plainMachine(t *testing.T) *machine {
	return &machine{
		Config:   backend.Config{Policy: &policy.Policy{}, Dirs: state.Dirs{Cache: t.TempDir()}, Environ: os.Environ()},
		programs: hostcmd.Runner{Writable: writableIn(plan.Plan{}, "")},
		kernel:   kernel{modules: t.TempDir()},
	}
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
		t.Fatal(err)
	}
}

// moduleWith is an object file whose one section, .modinfo, also holds its own name.
func moduleWith(info string) []byte {
	info = "\x00.modinfo\x00" + info + "\x00"
	header := elf.Header64{Version: 1, Shoff: 64, Shentsize: 64, Shnum: 2, Shstrndx: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	data, _ = binary.Append(data, binary.LittleEndian, []elf.Section64{{}, {Name: 1, Type: uint32(elf.SHT_STRTAB), Off: 192, Size: uint64(len(info))}})
	return append(data, info...)
}

func TestModulesFollowWhatTheyDependOn(t *testing.T) {
	for suffix, program := range map[string]string{"": "cat", ".gz": "gzip", ".xz": "xz", ".zst": "zstd"} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip("needs " + program)
			}
			m := plainMachine(t)
			for name, info := range map[string]string{
				"fs/top": "depends=the-middle,inside,base", "the-middle": "depends=base\x00softdep=pre: crc32c",
				"lib/base": "depends=", "crc32c_generic": "depends=", "broken": "depends=absent",
			} {
				cmd := exec.Command(program)
				cmd.Stdin = bytes.NewReader(moduleWith(info))
				packed, err := cmd.Output()
				if err != nil {
					t.Fatal(err)
				}
				put(t, m.kernel.modules+"/kernel/"+name+".ko"+suffix, packed)
			}
			put(t, m.kernel.modules+"/modules.builtin", []byte("kernel/x/inside.ko\n"))
			modules, err := m.collect([]string{"top", "base", "inside"})
			var got []string
			for _, module := range modules {
				got = append(got, module.name+string(module.data[1:4]))
			}
			if want := []string{"baseELF", "crc32c_genericELF", "the_middleELF", "topELF"}; err != nil || !slices.Equal(got, want) {
				t.Errorf("got %v (%v), want %v", got, err, want)
			}
			if _, err := m.collect([]string{"broken"}); err == nil || !strings.Contains(err.Error(), "module absent is not in") {
				t.Errorf("got %v for a missing dependency", err)
			}
		})
	}
}

func TestCacheIsWholeFreshAndPruned(t *testing.T) {
	m := plainMachine(t)
	input := t.TempDir() + "/input"
	put(t, input, []byte("1"))
	get := func(content string, failure error) (path, held string) {
		path, err := m.cached("kind", []string{input}, nil, func(out io.Writer) error {
			_, _ = io.WriteString(out, content)
			return failure
		})
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
		data, _ := os.ReadFile(path)
		return path, string(data)
	}
	get("half", io.ErrUnexpectedEOF)
	whole := strings.Repeat("x", 100_000)
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() {
			if _, held := get(whole, nil); held != whole {
				t.Errorf("got %d bytes", len(held))
			}
		})
	}
	starts.Wait()
	old, held := get("not made again", nil)
	if held != whole {
		t.Errorf("got %.20q", held)
	}
	then := time.Now().Add(-2 * unusedFor)
	_ = os.Chtimes(old, then, then)
	put(t, input, []byte("22"))
	_, held = get("new", nil)
	if left, _ := os.ReadDir(filepath.Dir(old)); held != "new" || len(left) != 1 {
		t.Errorf("got %.20q, and the entries %v", held, left)
	}
}

// silent is a VM that never says a word, and its outer sandbox.
type silent struct {
	backend.Instance
	ends []io.Closer
}

func (s silent) Stop() {
	for _, end := range s.ends {
		_ = end.Close()
	}
}

func TestBootThatHangsIsEnded(t *testing.T) {
	m := plainMachine(t)
	m.patience = 1
	conn, theirs, err := link.Pair(link.FromGuest)
	console, screen, consoleErr := openConsole("", false)
	if err := errors.Join(err, consoleErr); err != nil {
		t.Fatal(err)
	}
	_, _ = screen.WriteString("last words\r\n")
	i := newInstance(m, silent{ends: []io.Closer{theirs, screen}}, conn, console)
	got := i.Explain(i.boot(&link.Boot{}, plan.Plan{})).Error()
	for _, want := range []string{"has not booted within", "  last words\n", `vm.accel = "tcg"`} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}

func TestInnerPlanLeavesTheHostsFilesToTheOuterSandbox(t *testing.T) {
	m := plainMachine(t)
	m.plan = plan.Plan{
		Workspace: "/usr/src/app",
		Mounts: []plan.Mount{
			{Kind: plan.Bind, Path: "/etc", Source: "/etc"},
			{Kind: plan.File, Path: "/etc/hosts"},
			{Kind: plan.Bind, Path: "/opt", Source: "/opt"},
			{Kind: plan.Bind, Path: "/usr", Source: "/usr"},
			{Kind: plan.Bind, Path: "/usr/src/app", Source: "/state/clone", Writable: true},
			{Kind: plan.Tmpfs, Path: "/usr/src/app/tmp"},
			{Kind: plan.File, Path: "/usr/src/app/tmp/file"},
		},
		Covers: []plan.Cover{
			{Kind: plan.Hide, Path: "/opt/key"}, {Kind: plan.Hide, Path: "/usr/src/app/.env"}, {Kind: plan.Hide, Path: "/usr/src/app/tmp/file"},
		},
	}
	inner := m.innerPlan()
	got := fmt.Sprint(inner.Covers)
	for _, mount := range inner.Mounts {
		got += " " + mount.Path + "=" + mount.Source
	}
	const want = "[{2 /usr/src/app/tmp/file []}] /etc=/share/live/etc /opt=/share/live/opt /usr=/share/cached/usr " +
		"/usr/src/app=/share/live/usr/src/app /usr/src/app/tmp= /usr/src/app/tmp/file="
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
