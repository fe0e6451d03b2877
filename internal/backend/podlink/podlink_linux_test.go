package podlink_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/podlink/podtest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/volume"
)

var scratch string

func TestMain(m *testing.M) {
	podtest.Main()
	var err error
	if scratch, err = os.MkdirTemp("", "podlink"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = volume.RemoveTree(scratch)
	os.Exit(status)
}

var guest = sync.OnceValues(func() (string, error) { return testkit.Program(scratch, "paddock") })

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is one Pod, whose /workspace is a copy of work.
type world struct {
	*podtest.Pod
	t      *testing.T
	work   string
	client *link.Client
	ready  *link.Ready
	// reached has the connections that commands have made.
	reached chan link.Connect
}

func boot(t *testing.T, change func(*podtest.Backend)) *world {
	t.Helper()
	t.Parallel()
	binary, err := guest()
	must(t, err)
	b, w := podtest.New(t, binary), &world{t: t, reached: make(chan link.Connect, 16)}
	if change != nil {
		change(b)
	}
	w.work, err = os.MkdirTemp(scratch, "")
	must(t, err)
	p := plan.Plan{Workspace: "/workspace", Mounts: []plan.Mount{{Kind: plan.Bind, Path: "/workspace", Source: w.work, Writable: true, Private: true}}}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			p.Mounts = append(p.Mounts, plan.Mount{Kind: plan.Symlink, Path: dir, Source: target})
		} else if _, err := os.Stat(dir); err == nil {
			p.Mounts = append(p.Mounts, plan.Mount{Kind: plan.Bind, Path: dir, Source: dir})
		}
	}
	p.Mounts = append(p.Mounts, plan.Mount{Kind: plan.File, Path: "/etc/resolv.conf", Data: []byte("nameserver 127.0.0.1\n")})
	w.Pod, err = b.Boot(p)
	must(t, err)
	return w
}

func restricted(b *podtest.Backend) { b.Restricted = true }

func (w *world) enter() *world {
	w.t.Helper()
	_, err := w.Enter(w.t.Context(), w.Places, &w.Want)
	must(w.t, err)
	w.client = link.NewClient(w.Link(), func(m link.Connect, conn link.Duplex) {
		w.reached <- m
		_ = conn.Close()
	})
	w.ready, err = w.client.Setup(&link.Setup{Writable: []string{"/workspace"}})
	must(w.t, err)
	return w
}

// run returns what a script has printed, on either stream.
func (w *world) run(script string, input []byte) (string, error) {
	stdin, feed, err := os.Pipe()
	must(w.t, err)
	printed, stdout, err := os.Pipe()
	must(w.t, err)
	defer printed.Close()
	command := w.client.Command()
	err = command.Start(&link.Exec{
		Args: []string{"bash", "-c", "exec 2>&1\n" + script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/workspace", Streams: [3]link.Stream{link.Attached, link.Attached},
	}, stdin, stdout)
	must(w.t, errors.Join(err, stdin.Close(), stdout.Close()))
	go func() {
		_, _ = feed.Write(input)
		_ = feed.Close()
	}()
	out, _ := io.ReadAll(printed)
	_, err = command.Wait()
	return string(out), err
}

func (w *world) want(script, want string) {
	w.t.Helper()
	if got, err := w.run(script, nil); err != nil || got != want {
		w.t.Errorf("%s:\ngot  %q (%v)\nwant %q", script, got, err, want)
	}
}

func (w *world) onHost(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.work, name))
	return string(data)
}

func (w *world) awaitEnd() {
	w.t.Helper()
	select {
	case <-w.Ended:
	case <-time.After(time.Minute):
		w.t.Fatal("a container of the Pod still runs")
	}
}

func (w *world) probe(wait time.Duration, targets ...link.Target) []link.Outcome {
	w.t.Helper()
	outcomes, err := w.Probe(w.t.Context(), wait, targets...)
	must(w.t, err)
	return outcomes
}

func node() (targets []link.Target) {
	for _, host := range []string{podtest.Node4, podtest.Node6} {
		address := net.JoinHostPort(host, podtest.Port)
		targets = append(targets, link.Target{Address: address}, link.Target{Address: address, DNS: true})
	}
	return targets
}

func all(outcome link.Outcome) []link.Outcome {
	return slices.Repeat([]link.Outcome{outcome}, len(node()))
}

const noCapabilities = `grep -h '^Cap' /proc/self/status /proc/1/status | grep -vc '0000000000000000'`

func TestTheGuestClosesAPodsNetworkAndCapturesItsTraffic(t *testing.T) {
	w := boot(t, nil)
	if got := w.probe(time.Minute, node()...); !slices.Equal(got, all(link.Answered)) {
		t.Fatalf("before it is closed: %v", got)
	}
	must(t, w.CloseNetwork(t.Context()))
	if got := w.probe(time.Minute, node()...); !slices.Equal(got, all(link.Unreachable)) {
		t.Fatalf("once it is closed: %v", got)
	}
	if w.enter().ready.ProxyPort != 0 {
		t.Skip("this kernel cannot capture traffic: ", w.ready.NoCapture)
	}
	for _, host := range []string{podtest.Node4, podtest.Node6, "example.test"} {
		w.want("cat </dev/tcp/"+host+"/"+podtest.Port, "")
		if got := <-w.reached; got.Route != link.Captured || got.Host != host {
			t.Errorf("%s has reached the host side as %+v", host, got)
		}
	}
	w.want(noCapabilities, "0\n")
}

func TestWithoutNetAdminTheGuestProbesAndServesTheProxy(t *testing.T) {
	w := boot(t, restricted)
	if err := w.CloseNetwork(t.Context()); err == nil || !strings.Contains(err.Error(), "NET_ADMIN") {
		t.Errorf("closing the network: %v", err)
	}
	if got := w.probe(time.Minute, node()...); !slices.Equal(got, all(link.Answered)) {
		t.Errorf("the node: %v", got)
	}
	got := w.probe(time.Minute, link.Target{Address: podtest.Node4 + ":1"}, link.Target{Address: podtest.Node4 + ":1", DNS: true}, link.Target{Address: "node.test:1"})
	if !slices.Equal(got, []link.Outcome{link.Rejected, link.Rejected, link.Untried}) {
		t.Errorf("a closed port, and a name: %v", got)
	}
	// The node does not forward, so it drops what is for another network.
	if got := w.probe(100*time.Millisecond, link.Target{Address: "10.89.0.1:1"}, link.Target{Address: "10.89.0.1:1", DNS: true}); got[0] != link.Silent || got[1] != link.Silent {
		t.Errorf("beyond the node: %v", got)
	}
	w.enter().want(fmt.Sprint("cat </dev/tcp/127.0.0.1/", w.ready.ProxyPort), "")
	if got := <-w.reached; got.Route != link.Proxied {
		t.Errorf("the proxy has handed over %+v", got)
	}
	w.want(noCapabilities+"; grep -c '^NoNewPrivs.*1\\|^Seccomp:.2' /proc/self/status", "0\n2\n")
}

func TestAPodThatIsNotAsAskedIsRefused(t *testing.T) {
	for want, change := range map[string]func(*link.Expect){
		"it is writable":           func(e *link.Expect) { e.Mounts[0].Writable = false },
		"nothing is mounted there": func(e *link.Expect) { e.Mounts[0].Path = "/usr/bin" },
		"limits.memory":            func(e *link.Expect) { e.Memory = 1 << 20 },
		"become the user 7":        func(e *link.Expect) { e.UID = 7 },
	} {
		t.Run(want, func(t *testing.T) {
			w := boot(t, restricted)
			change(&w.Want)
			if _, err := w.Enter(t.Context(), w.Places, &w.Want); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			w.Stop()
			w.awaitEnd()
		})
	}
}

func TestCommandsAndFilesOutliveBrokenExecs(t *testing.T) {
	w := boot(t, restricted).enter()
	input := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	// Each cut comes while bytes are on their way, in both directions.
	stdin, feed, err := os.Pipe()
	must(t, err)
	printed, stdout, err := os.Pipe()
	must(t, err)
	command := w.client.Command()
	err = command.Start(&link.Exec{Args: []string{"/usr/bin/tee", "copy"}, Dir: "/workspace", Streams: [3]link.Stream{link.Attached, link.Attached}}, stdin, stdout)
	must(t, errors.Join(err, stdin.Close(), stdout.Close()))
	go func() {
		_, _ = feed.Write(input)
		_ = feed.Close()
	}()
	var echoed bytes.Buffer
	cuts := 0
	for err = nil; err == nil; cuts += w.Cut() {
		_, err = io.CopyN(&echoed, printed, 3<<20)
	}
	exited, err := command.Wait()
	if err != nil || exited.Status != 0 || !bytes.Equal(echoed.Bytes(), input) || cuts < 3 {
		t.Fatalf("%d bytes came back through %d cuts: %+v, %v", echoed.Len(), cuts, exited, err)
	}
	w.Stop()
	if must(t, w.Lost()); sha256.Sum256([]byte(w.onHost("copy"))) != sha256.Sum256(input) {
		t.Error("the file differs")
	}
	w.awaitEnd()
}

func TestNoCommandCanReachWhatCarriesTheLink(t *testing.T) {
	w := boot(t, restricted)
	w.enter().want(`grep -c ' 00010000 .*/keeper/\(link\|files\)$' /proc/net/unix; grep -c ' 00010000 .*@' /proc/net/unix`, "2\n0\n")
	w.want(`for path in $(grep -o '/.*/keeper/.*' /proc/net/unix); do test -e $path && echo $path; done; readlink /proc/1/fd/0`, "")
	w.want(`exec 2>&-; kill -STOP -1; kill -KILL -1; kill -KILL 1; cd /proc; set -- [0-9]*; echo $#`, "2\n")
	w.want("echo still here", "still here\n")
	if execs := w.Cut(); execs < 2 {
		t.Errorf("there were %d execs", execs)
	}
}

func TestAPodEndsItselfAfterALeaseWithNoLink(t *testing.T) {
	const lease = 6 * time.Second
	w := boot(t, func(b *podtest.Backend) { b.Restricted, b.Lease = true, lease }).enter()
	w.want("echo fetched >file; (trap '' TERM; exec sleep 1000) >/dev/null 2>&1 &", "")
	start := time.Now() // the lease runs from the last word, which is the pull's
	must(t, w.Pull(t.Context()))
	w.want("echo lost >file", "")
	w.Isolate()
	if w.awaitEnd(); time.Since(start) < lease {
		t.Errorf("it has ended after %s", time.Since(start))
	}
	<-w.client.Done()
	if w.Stop(); !errors.Is(w.Lost(), backend.ErrChangesLost) || w.Err() == nil || w.onHost("file") != "fetched\n" {
		t.Errorf("%v, %v, and the host has %q", w.Lost(), w.Err(), w.onHost("file"))
	}
}

func TestAnEvictedPodStillGivesUpItsFiles(t *testing.T) {
	w := boot(t, restricted).enter()
	w.want("echo kept >file; chmod 000 file .", "")
	w.Evict()
	<-w.client.Done()
	w.Stop()
	must(t, errors.Join(w.Lost(), os.Chmod(w.work+"/file", 0o600)))
	if w.awaitEnd(); w.onHost("file") != "kept\n" {
		t.Errorf("the host has %q", w.onHost("file"))
	}
}

func TestTheLastPullComesAfterTheLastProcess(t *testing.T) {
	w := boot(t, restricted).enter()
	// a is never behind b, so a copy that is made while this runs has b ahead.
	w.want("(while :; do echo >>a; echo >>b; done) >/dev/null 2>&1 & head -c 8M /dev/urandom >aa; until test -s b; do :; done", "")
	w.Stop()
	if ahead := len(w.onHost("a")) - len(w.onHost("b")); w.Lost() != nil || ahead < 0 || ahead > 1 || w.onHost("b") == "" {
		t.Errorf("a is %d ahead: %v", ahead, w.Lost())
	}
}

func TestAnAbandonedStartEndsThePod(t *testing.T) {
	w := boot(t, restricted)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Enter(ctx, w.Places, &w.Want); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	w.Stop()
	w.awaitEnd()
}
