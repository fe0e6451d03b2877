package backend

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/policy"
)

type limited struct {
	Backend
	features Features
}

func (limited) Name() string         { return "limited" }
func (l limited) Features() Features { return l.features }

func TestRuleThatCannotBeEnforcedIsNamed(t *testing.T) {
	p, err := policy.Parse([]byte("[files]\nread = ['notes']\nhide = ['secrets']\n"), "policy", "team.toml")
	if err != nil {
		t.Fatal(err)
	}
	err = Check(limited{features: Features{HostPaths: true}}, p)
	if want := `team.toml:3: the limited back end cannot enforce files.hide "secrets"`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	if err := Check(limited{features: Features{HostPaths: true, Covers: true}}, p); err != nil {
		t.Errorf("with the feature: %v", err)
	}
}

func TestLimitThatIsNotDeclaredIsRefused(t *testing.T) {
	for key, has := range map[string]Limits{"cpus": {CPUs: true}, "memory": {Memory: true}, "pids": {Pids: true}, "disk": {Disk: true}} {
		value := map[string]string{"cpus": "1", "memory": "1G", "pids": "100", "disk": "1G"}[key]
		var p policy.Policy
		if err := p.Set("limits."+key, value, policy.Origin{Source: "--" + key}); err != nil {
			t.Fatal(err)
		}
		others := Limits{CPUs: !has.CPUs, Memory: !has.Memory, Pids: !has.Pids, Disk: !has.Disk}
		err := Check(limited{features: Features{Limits: others}}, &p)
		if want := "--" + key + ": the limited back end cannot enforce limits." + key; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := Check(limited{features: Features{Limits: has}}, &p); err != nil {
			t.Errorf("with the feature: %v", err)
		}
	}
}
