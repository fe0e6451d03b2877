package capture

import "testing"

func TestTheListenerLeavesFreeThePortsThatLinuxHandsOut(t *testing.T) {
	aside := 0
	for range 20 {
		listeners, err := listenAside(false)
		if err != nil {
			t.Fatal(err)
		}
		if portOf(listeners[0]) > 60999 {
			aside++
		}
		_ = listeners[0].Close()
	}
	if aside < 15 { // this is the host's namespace, where some may be in use
		t.Errorf("only %d of 20 listeners are above them", aside)
	}
}
