package disk

import "testing"

func TestLateAnswerCallsForAnotherScan(t *testing.T) {
	answers, stop := make(chan uint64), make(chan struct{})
	defer close(stop)
	defer close(answers)
	asking := make(chan struct{}, 3)
	unlinked, again := Ask(func() uint64 { asking <- struct{}{}; return <-answers }, stop)
	// The second scan begins while the first one's answer, which is out of date, is on its way.
	_, _ = unlinked()
	<-asking
	if got, _ := unlinked(); got != 0 {
		t.Fatalf("got %d with no answer", got)
	}
	answers <- 0
	answers <- 40
	<-again
	if got, _ := unlinked(); got != 40 {
		t.Errorf("got %d, want the late answer", got)
	}
}
