package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/podlink/podtest"
	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/testkit"
)

// inPods has every sandbox of a world run with the real keeper, guest and mirror.
func inPods(t *testing.T) (*world, *podtest.Backend) {
	t.Parallel()
	w := prepare(t)
	pods := podtest.New(t, w.config.Guest)
	w.config.InPod = func(backend.Config) backend.Backend { return pods }
	return w, pods
}

var eventually = testkit.Eventually

func (a agent) onHost(name string) string {
	data, _ := os.ReadFile(filepath.Join(a.dir, name))
	return string(data)
}

// wantLoss checks whether there is a loss to tell of.
func (a agent) wantLoss(when string, want bool) {
	a.t.Helper()
	told := false
	if a.TellLoss(func() { told = true }); told != want {
		a.t.Errorf("%s: a loss is told of: %v", when, told)
	}
}

func TestFilesAndSkillsAreReadOnlyInAPod(t *testing.T) {
	w, _ := inPods(t)
	filesAndSkillsAreReadOnly(t, w.begin(""))
}

func TestRepositoriesAreClonedInAPod(t *testing.T) {
	w, _ := inPods(t)
	repositoriesAreCloned(t, w)
}

func TestWhatAPodHasWrittenIsFetchedBeforeItIsRead(t *testing.T) {
	w, pods := inPods(t)
	w.begin("")
	spec, added := w.session(fileAt(w.upload("given"), "given"))
	a := w.open(spec)
	a.want("echo one | tee file ~/file "+outputsPath+"/file", "!error")
	if a.onHost("workspace/file") != "" {
		t.Fatal("the Pod shares its files, so this tests nothing")
	}
	sight, err := w.See(t.Context(), "ours", spec.Session)
	must(t, err)
	must(t, sight.Fetch(t.Context()))
	text, err := sight.Tree.Text("/workspace/file", 0)
	wantText(t, "the files view", fmt.Sprint(text, err), "one\n")
	must(t, a.Fetch(t.Context()))
	wantText(t, "at a turn's end", a.onHost("home/file")+a.onHost("outputs/file"), "one\none\n")

	spilled := regexp.MustCompile(`/run/paddock/output/\d+\.txt`).FindString(a.bash("seq 100000"))
	a.want("wc -l "+spilled, "100000 ")

	a.want("cat "+uploadsPath+"/given", "given")
	w.change(func(tx *store.Tx) error { return w.DeleteResource(tx, spec.Session, added[0].ID) })
	eventually(t, "the upload has left the Pod, with no tool call", func() bool {
		for _, place := range pods.Latest().Places {
			if place.Path == uploadsPath {
				return !exists(place.Remote + "/given")
			}
		}
		return false
	})

	// A close fetches too, and the next Pod starts from that.
	a.want("echo two >file; chmod 000 file", "!error")
	a.Close()
	<-pods.Latest().Ended
	a = w.open(spec)
	a.want("stat -c %a file; chmod 600 file; cat file; wc -l "+spilled, "0\ntwo\n100000 ", "!lost")
	a.wantLoss("after a close", false)
}

func TestALostPodsChangesAreToldOfOnce(t *testing.T) {
	w, pods := inPods(t)
	w.begin("")
	spec, _ := w.session()
	a := w.open(spec)
	lose := func() {
		pods.Latest().Lose()
		<-a.live.sandbox.Link().Done()
	}

	a.want("echo fetched >file", "!error")
	must(t, a.Fetch(t.Context()))
	lose()
	a.want("cat file; echo unfetched >file", "fetched", lostNews)
	a.wantLoss("with nothing to lose", false)

	lose()
	a.want("cat file", "fetched", "!unfetched", lostNews)
	a.wantLoss("between two calls", true)
	a.want("true", "!lost")
	a.wantLoss("once told", false)

	pods.Latest().Lose()
	must(t, a.Fetch(t.Context()))
	a.wantLoss("at a turn's end", true)

	a.want("true", lostNews)
	result := make(chan string)
	go func() { result <- a.bash("touch started; sleep 1000") }()
	eventually(t, "the call runs", func() bool { return a.Fetch(t.Context()) == nil && exists(a.dir+"/workspace/started") })
	pods.Latest().Lose()
	wantText(t, "during a call", <-result, "error", "interrupted", "!"+w.dir)
	a.wantLoss("during a call", true)

	// A job may write after its turn, and the loss may show only when the box is closed.
	job := a.Call(WithCaller(t.Context(), new(Caller)), "bash", json.RawMessage(`{"command":"sleep 1000","background":true}`))
	wantText(t, "a job", job.Content[0].Text, "started")
	must(t, a.Fetch(t.Context()))
	pods.Latest().Lose()
	a.Close()
	a = w.open(spec)
	a.wantLoss("in the next box", true)

	// As a server that was killed leaves it.
	if a.want("true", "!lost"); !exists(a.record(unfetchedFile)) {
		t.Fatal("a call has left no mark")
	}
	a.Close()
	must(t, os.WriteFile(a.record(unfetchedFile), nil, 0o600))
	w.open(spec).wantLoss("after a crash", true)
}

func TestAPodThatIsEvictedOrOverItsDiskLimitKeepsItsFiles(t *testing.T) {
	w, pods := inPods(t)
	w.begin("[limits]\ndisk = \"8M\"\n")
	spec, _ := w.session()
	a := w.open(spec)
	a.want("echo kept >file", "!error")
	pods.Latest().Evict()
	<-a.live.sandbox.Link().Done()
	a.want("cat file", "kept", "other files are kept")

	// It ends by itself, so that a limit which does not hold fills no disk.
	a.want("yes | head -c 16M >large; sleep 60", "error", "the sandbox ended", "!lost")
	if a.wantLoss("at the limit", false); len(a.onHost("workspace/large")) < 8<<20 {
		t.Errorf("%d bytes have been kept", len(a.onHost("workspace/large")))
	}
	w.mu.Lock()
	wantText(t, "the log", w.logged.String(), "over the disk limit of 8")
	w.mu.Unlock()
	a.want("rm large; cat file", "kept", "!error")
}

func TestAHarnessInAPodKeepsItsConversationAndRestsBetweenTurns(t *testing.T) {
	w, pods := inPods(t)
	spec, _ := w.begin("").session()
	a := w.open(spec)
	// turn returns a host whose harness has written its conversation, and still runs.
	turn := func(conversation string) *Host {
		host, err := a.Host(t.Context())
		must(t, err)
		_, err = host.Start(t.Context(), bridge.Command{Args: []string{"sleep", "1000"}})
		must(t, errors.Join(err, host.WriteFile(t.Context(), "/home/agent/conversation", []byte(conversation)), a.Fetch(t.Context())))
		return host
	}
	sync := func() {
		_, err := a.Sync(t.Context())
		must(t, err)
	}
	lose := func(host *Host) {
		pods.Latest().Lose()
		eventually(t, "the harness has ended", host.Ended)
		sync()
	}
	lose(turn("first"))
	a.wantLoss("between turns", false)
	a.want("cat ~/conversation", "first")

	host := turn("second")
	sync()
	lose(host)
	a.wantLoss("in a turn that has made no call", true)
}
