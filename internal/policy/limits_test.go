package policy

import (
	"strings"
	"testing"
)

func TestLimitsAsPeopleWriteThem(t *testing.T) {
	for doc, want := range map[string]string{
		"limits.memory = '2GiB'":     "limits.memory 2GiB",
		"limits.memory = '2g'":       "limits.memory 2GiB",
		"limits.memory = '2 GB'":     "limits.memory 2GiB",
		"limits.memory = '512Mi'":    "limits.memory 512MiB",
		"limits.memory = '0.5G'":     "limits.memory 512MiB",
		"limits.memory = 67_108_864": "limits.memory 64MiB",
		"limits.disk = '1536m'":      "limits.disk 1.5GiB",
		"limits.disk = '1T'":         "limits.disk 1TiB",
		"limits.cpus = 2":            "limits.cpus 2",
		"limits.cpus = 0.5":          "limits.cpus 0.5",
		"limits.cpus = 1_0.0e-1":     "limits.cpus 1",
		"limits.cpus = '.5'":         "limits.cpus 0.5",
		"limits.pids = 1_000":        "limits.pids 1000",
		"[vm]\nuser = 'root'":        "user root",
	} {
		if got := mustParse(t, doc).Entries(); len(got) != 1 || got[0].String() != want {
			t.Errorf("%s gave %v, want %s", doc, got, want)
		}
	}
}

func TestBadLimits(t *testing.T) {
	for doc, want := range map[string]string{
		"limits.memory = 512":                  "512B is too little",
		"limits.memory = '1MiB'":               "at least 32MiB",
		"limits.memory = '2 gigs'":             "not a size",
		"limits.memory = '-1G'":                "not a size",
		"limits.memory = '1.2.3G'":             "not a size",
		"limits.memory = 'G'":                  "not a size",
		"limits.memory = '99999999T'":          "not a size",
		"limits.memory = 1.5":                  "a decimal number",
		"limits.disk = '0'":                    "not a size",
		"limits.cpus = 0":                      "too few",
		"limits.cpus = -1":                     "not a number of CPUs",
		"limits.cpus = nan":                    "not a number of CPUs",
		"limits.cpus = inf":                    "not a number of CPUs",
		"limits.cpus = '500m'":                 "not a number of CPUs",
		"limits.pids = 1":                      "at least 16",
		"limits.pids = 5000000":                "not a number of processes",
		"limits.pids = 20.5":                   "a decimal number",
		"user = 'caller'\n[vm]\nuser = 'root'": "already set on line 1",
	} {
		if _, err := Parse([]byte(doc), "policy", "p.toml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", doc, err, want)
		}
	}
}
