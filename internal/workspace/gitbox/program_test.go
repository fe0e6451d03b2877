package gitbox

import (
	"strings"
	"testing"
)

func TestFindTakesNoGitThatASandboxCanWrite(t *testing.T) {
	if _, err := Find("", "/nowhere"); err != nil {
		t.Skip("needs git")
	}
	if git, err := Find("", "/"); err == nil || !strings.Contains(err.Error(), "install git") {
		t.Fatalf("got %q (%v), want advice to install git", git, err)
	}
}
