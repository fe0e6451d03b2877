package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestConsoleTranscript(t *testing.T) {
	t.Parallel()
	config := "[sessions]\nretry_delay = \"1ms\"\n" + startReviewModel(t).config
	newConsole(t, servertest.Options{Config: config}).flows("transcript")
}

func TestConsoleLongTranscript(t *testing.T) {
	t.Parallel()
	newConsole(t, servertest.Options{}).flows("transcript-long")
}

func TestConsoleTranscriptOfAHarness(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath(claudeCode.program); err != nil {
		t.Skipf("%s is not installed", claudeCode.program)
	}
	dirs, path := installed()
	read, _ := json.Marshal(append([]string{}, dirs...)) // they are strings
	newConsole(t, servertest.Options{
		Config: "[defaults]\npolicy = \"ceiling.toml\"\n",
		Files:  map[string]string{"ceiling.toml": fmt.Sprintf("[files]\nread = %s\n[env.set]\nPATH = %q\n[network]\n", read, strings.Join(path, ":"))},
	}).flows("transcript-harness")
}
