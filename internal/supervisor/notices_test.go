package supervisor

import (
	"strconv"
	"strings"
	"testing"
)

func TestNoticesWaitInOrderAndAreBounded(t *testing.T) {
	var shown []string
	stalled, reading := make(chan struct{}), make(chan struct{})
	n := notices{name: "box", show: func(message string) {
		if shown = append(shown, message); len(shown) == 1 {
			close(stalled)
			<-reading
		}
	}}
	n.add("0")
	<-stalled
	for i := range mostWaiting + 7 {
		n.add(strconv.Itoa(i + 1))
	}
	close(reading)
	n.flush()
	if len(shown) != mostWaiting+2 || !strings.HasPrefix(shown[mostWaiting+1], "7 more notices") {
		t.Fatalf("got %d, which end with %q", len(shown), shown[len(shown)-1])
	}
	for i, message := range shown[:mostWaiting+1] {
		if message != strconv.Itoa(i) {
			t.Fatalf("got %s in place of %d", message, i)
		}
	}
}
