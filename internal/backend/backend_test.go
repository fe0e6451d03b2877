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
