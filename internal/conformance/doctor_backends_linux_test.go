package conformance

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"
)

func TestDoctorTriesTheBackEndInUse(t *testing.T) {
	w := newWorld(t)
	r := w.cli("doctor", "--json", "--backend", current.backend()).ok()
	var report struct {
		Backend  string
		Backends []struct {
			Name   string
			Checks []struct{ Name, Status string }
		}
	}
	must(t, json.Unmarshal([]byte(r.stdout), &report))
	r.check(report.Backend == current.backend() && len(report.Backends) == 1, "want that back end alone")
	statuses := map[string]string{}
	for _, check := range report.Backends[0].Checks {
		statuses[check.Name] = check.Status
	}
	held := []string{"sandbox", "home", "system", "privileges", "nesting", "capture", "allow", "deny", "terminal", "guard", "disk"}
	if os.Getuid() == 0 || w.on("vm", "docker") {
		held = append(held, "cpus", "memory", "pids") // anyone else may have no cgroup
	}
	for _, name := range held {
		r.check(statuses[name] == "ok", "want %s to be ok", name)
	}
}

func TestDoctorComparesTheBackEnds(t *testing.T) {
	w := newWorld(t, hostSide)
	w.setenv("DOCKER_HOST", "unix://"+w.root+"/no-engine")
	w.configure("container.engine = 'docker'\nvm.kernel = '~/no-kernel'")
	r := w.cli("doctor").ok().shows("no       container   sandbox: ", "no       vm          sandbox: ")
	for _, row := range []string{` +native +container +vm`, `sandbox +ok +no +no`, `deny +ok +- +-`} {
		r.check(regexp.MustCompile(`(?m)^`+row+`$`).MatchString(r.stdout), "want the row %q", row)
	}

	// The back end in use decides the status.
	w.configure("backend = 'vm'")
	w.cli("doctor").exits(1).shows("failed   sandbox")
}
