package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestAServerThatCannotUseItsClusterDoesNotStart(t *testing.T) {
	t.Parallel()
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer stranger.Close()
	r := prepare(t, servertest.Options{Files: map[string]string{"kubeconfig": fmt.Sprintf(
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", stranger.URL)}})
	const chosen, table = "sandbox.backend = 'kubernetes'\n", "[kubernetes]\nnamespace = 'sandboxes'\nguest_image = 'guest:1'\n"
	for text, want := range map[string]string{
		table:          "sessions would run on this machine",
		chosen:         "kubernetes.namespace",
		chosen + table: "set kubernetes.kubeconfig",

		chosen + table + "kubeconfig = 'missing'":    "kubernetes.kubeconfig",
		chosen + table + "kubeconfig = 'kubeconfig'": "renew the credentials",
	} {
		r.Config = text
		r.wantRefusal(want, "serve", "--listen", "127.0.0.1:0")
	}

	run := exec.Command(r.Paddock, "run", "--backend", "kubernetes", "--", "true")
	run.Dir, run.Env = t.TempDir(), []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	if out, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 125 || !strings.Contains(string(out), "only for the sessions of paddockd serve") {
		t.Errorf("paddock run: got %s: %s", run.ProcessState, out)
	}
}
