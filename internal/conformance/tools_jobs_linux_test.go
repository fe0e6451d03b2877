package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestToolJobs(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	sleep, first := w.sleeper(), w.toolbox()
	job := first.job(`printf 'one\033[2J\n'; touch begun; until [ -e go ]; do sleep .01; done; echo two; exit 3`)
	first.Close()
	b := w.toolbox()
	var r toolResult
	eventually(t, "the job prints", func() bool {
		r = b.call("jobs", toolArgs{"action": "output", "job": job}).is(spec.Success, "running")
		return r.NextOffset == 8
	})
	b.call("jobs", toolArgs{"action": "wait", "job": job, "timeout_ms": 1}).is(spec.Timeout, "goes on")
	w.write("go", "")
	r = b.call("jobs", toolArgs{"action": "wait", "job": job, "offset": r.NextOffset}).is(spec.ExitNonzero, job+" has ended (exit_nonzero 3)")
	r.check(strings.HasPrefix(r.Text, "two\n") && len(r.Notices) == 1, "the rest, and one notice")
	b.bash("true").prints("")
	w.cli("jobs", "box").ok().shows(job, "exit_nonzero 3")
	w.cli("jobs", "box", "output", job).ok().prints("one\\x1b[2J\ntwo\n")
	w.cli("jobs", "box", "kill", "job-999").exits(125).says("no job called")

	job = b.call("exec", toolArgs{"executable": sleep, "args": []string{"999"}, "background": true, "timeout_ms": 50}).Job
	b.call("jobs", toolArgs{"action": "wait", "job": job}).is(spec.Timeout, "has ended (timeout)")

	for range 16 {
		job = b.job("exec setsid -w " + sleep + " 999")
	}
	b.call("bash", toolArgs{"command": "touch over", "background": true}).is(spec.Rejected, "16 jobs")
	w.cli("jobs", "box", "kill", job).ok().shows("cancelled")
	job = b.job("sleep 999")
	b.call("jobs", toolArgs{"action": "kill", "job": job}).is(spec.Success, "cancelled")
	b.call("jobs", toolArgs{"action": "list"}).is(spec.Success, job+"\tcancelled\tsleep 999", "running")
	w.lacks("over")
}

func TestToolCallsOpenAtTheEndAreInterrupted(t *testing.T) {
	for name, end := range map[string]func(*world){
		"stop": func(w *world) { w.cli("stop", "box").ok() },
		"crash": func(w *world) {
			must(w.t, syscall.Kill(w.listed("box").PID, syscall.SIGKILL))
			w.awaitState("box", "crashed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			b := w.toolbox()
			job := b.job("echo once | tee -a job; sleep 999")
			eventually(t, "the job prints", func() bool { return w.cli("jobs", "box", "output", job).stdout != "" && w.exists("job") })
			wait := b.begin(t.Context(), "bash", toolArgs{"command": "trap 'exit 0' TERM; echo once >> call; touch begun; sleep 999 & wait"})
			b.awaitFile("begun")
			end(w)
			r := wait().is(spec.Interrupted)
			check := func() {
				t.Helper()
				calls, jobs := b.recorded("--calls"), b.recorded()
				if r.ID != 2 || calls[0].State != spec.Success || calls[1].State != spec.Interrupted || jobs[0].State != spec.Interrupted {
					t.Fatalf("call %d ended, and the record is %+v, %+v", r.ID, calls, jobs)
				}
				w.cli("jobs", "box", "output", job).ok().prints("once\n")
			}
			check()
			b = w.toolbox()
			check()
			next := b.call("jobs", toolArgs{"action": "wait", "job": job}).is(spec.Interrupted, "once\n")
			next.check(next.ID == 3, "the next ID")
			w.holds("call", "once\n")
			w.holds("job", "once\n")
		})
	}
}

func TestToolCallsThatCannotBeRecorded(t *testing.T) {
	w := newWorld(t, hostSide)
	b := w.toolbox()
	// These make the journal the largest file, so that a limit on size stops it alone.
	for range 20 {
		b.call("none", toolArgs{"padding": strings.Repeat("x", 500)}).is(spec.Rejected)
	}
	wait := b.begin(t.Context(), "bash", toolArgs{"command": "touch begun; until [ -e go ]; do sleep .01; done"})
	b.awaitFile("begun")
	info, err := os.Stat(filepath.Join(b.Dir, "calls.jsonl"))
	must(t, err)
	limit := func(size uint64) {
		must(t, unix.Prlimit(w.listed("box").PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(uint64(info.Size()) + 10)
	w.write("go", "")
	r := wait().is(spec.Success, "could not be recorded")
	r.check(r.Unrecorded != "", "a cause")
	b.bash("touch ran").is(spec.Error, "did not run")
	w.lacks("ran")
	limit(unix.RLIM_INFINITY)
	b.bash("touch ran").prints("")
	if calls := b.recorded("--calls"); len(calls) != 22 || calls[21].State != spec.Success {
		t.Errorf("the record is %+v", calls)
	}
}

func TestToolRecordsHoldNoSecret(t *testing.T) {
	w := newWorld(t, hostSide)
	w.setenv("REAL", secretValue)
	b := w.toolbox("--policy", w.write("~/p.toml", "[[secrets]]\nenv = 'TOKEN'\nfrom = 'env:REAL'\nhosts = ['a.test']"))
	b.job(": seen " + secretValue)
	b.bash(":" + strings.Repeat(" ", 470) + secretValue)
	instructions, err := b.Instructions(t.Context())
	must(t, err)
	data, err := os.ReadFile(filepath.Join(b.Dir, "calls.jsonl"))
	must(t, err)
	if all := instructions + string(data); strings.Contains(all, secretValue[:8]) || !strings.Contains(all, ": seen") || !strings.Contains(all, "$TOKEN") {
		t.Errorf("got %s", all)
	}
}

func TestToolJobLeavesNothingRunning(t *testing.T) {
	w := newWorld(t, detail)
	sleep, b := w.sleeper(), w.toolbox()
	job := b.job(`"$PWD"/sleep 999 & until [ -e go ]; do sleep .01; done`)
	eventually(t, "the child runs", func() bool { return w.running(sleep) == 1 })
	w.write("go", "")
	b.call("jobs", toolArgs{"action": "wait", "job": job}).is(spec.Success)
	eventually(t, "the child is killed", func() bool { return w.running(sleep) == 0 })
}

func TestToolJobWaitGivesHeadAndTail(t *testing.T) {
	b := newWorld(t, detail).toolbox()
	r := b.call("jobs", toolArgs{"action": "wait", "job": b.job("seq 100000; echo FAILED; exit 1")})
	r.is(spec.ExitNonzero, "1\n2\n3\n", "100000\nFAILED\n").check(r.CutChars == 588902-30000 && r.NextOffset == 15000, "the cut counted")
	b.bash("wc -c < " + r.OutputFile).prints("588902\n")

	r = b.call("jobs", toolArgs{"action": "wait", "job": b.job("head -c 18000000 /dev/zero | tr '\\0' y; echo end")})
	tail := strings.TrimSuffix(r.OutputFile, "txt") + "tail.txt"
	r.is(spec.Success, "yend\n", tail).check(r.CutChars == 18000004-30000, "the cut counted")
	b.bash("tail -c 5 " + tail).prints("yend\n")
}
