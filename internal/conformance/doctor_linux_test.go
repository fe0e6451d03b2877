package conformance

import (
	"encoding/json"
	"os"
	"testing"
)

// doctor runs paddock doctor --json, and returns each check's status. Whatever
// the outcome, nothing may be left behind.
func (w *world) doctor(status int) (result, map[string]string) {
	w.t.Helper()
	temp := w.root + "/odd [temp] *"
	must(w.t, os.Mkdir(temp, 0o700))
	w.setenv("TMPDIR", temp)
	const list = "find ~/.. | sort"
	before := w.host(list)
	r := w.finish(w.paddock("doctor", "--json", "--backend", "native")).exits(status).omits("paddock: ")
	after := w.host(list)
	r.check(after == before, "want no file left, got\n%s", after)

	var report struct {
		Version int
		OK      bool
		Checks  []struct{ Name, Status, Detail, Fix string }
	}
	must(w.t, json.Unmarshal([]byte(r.stdout), &report))
	r.check(report.Version == 1 && report.OK == (status == 0), "want version 1, and ok to match the status")
	statuses := map[string]string{}
	for _, check := range report.Checks {
		statuses[check.Name] = check.Status
		r.check(check.Detail != "" && (check.Fix == "") == (check.Status == "ok"), "want %s to have a fix unless it is ok", check.Name)
	}
	return r, statuses
}

func TestDoctorTriesEachProtection(t *testing.T) {
	r, statuses := newWorld(t, hostSide).doctor(0)
	for _, name := range []string{"sandbox", "home", "system", "privileges", "nesting", "allow", "deny", "terminal", "guard"} {
		r.check(statuses[name] == "ok", "want %s to be ok", name)
	}
}

func TestDoctorOnLesserKernels(t *testing.T) {
	for _, c := range []struct {
		without, check, want, advice string
		status                       int
	}{
		{"landlock", "landlock", "warning", "lsm=", 0},
		{"nftables", "capture", "warning", "HTTPS_PROXY", 0},
		{"userns", "sandbox", "failed", "user namespaces", 1},
		{"setns", "guard", "failed", ".envrc", 1},
	} {
		t.Run(c.without, func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.without(c.without)
			r, statuses := w.doctor(c.status)
			r.shows(c.advice).check(statuses[c.check] == c.want, "want %s to be %s", c.check, c.want)
		})
	}
}

func TestDoctorIgnoresTheUsersSettings(t *testing.T) {
	w := newWorld(t, hostSide)
	w.setenv("XDG_STATE_HOME", w.root+"/state")
	w.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	w.dir = w.home // not a workspace that run accepts
	w.finish(w.paddock("doctor", "--backend", "native")).ok().omits("paddock: ").shows("ok       sandbox", " ms\n", "ok       allow")
	w.lacks(w.root + "/state")
}
