package box

import "testing"

func TestALostPodIsToldOfIfSomethingWasLeftRunning(t *testing.T) {
	w, pods := inPods(t)
	spec, _ := w.begin("").session()
	a := w.open(spec)
	lose := func() {
		pods.Latest().Lose()
		<-a.live.sandbox.Link().Done()
	}
	for _, command := range []string{"sleep 1000 &", "(setsid sleep 1000 &)"} {
		a.want(command, "!error")
		must(t, a.Fetch(t.Context()))
		lose()
		a.want("true", lostNews)
		a.wantLoss("after "+command, true)
	}
	a.want("sleep 1000 &", "!error")
	must(t, a.Fetch(t.Context()))
	a.want("kill -9 $!; wait", "!error")
	must(t, a.Fetch(t.Context()))
	lose()
	a.want("true", lostNews)
	a.wantLoss("once that has ended", false)
}
