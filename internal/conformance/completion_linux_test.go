package conformance

import "testing"

func TestCompletionOffersEndedRunsOnlyForTheirLogs(t *testing.T) {
	w := newWorld(t, hostSide)
	w.sh("true", "--name", "ended").ok()
	w.up("box").ok()
	w.cli("stop", "box").ok()
	w.cli("__complete", "up", "").ok().shows("box").omits("ended\n")
	w.cli("__complete", "logs", "").ok().shows("box", "ended\n")
}
