package vminit

import (
	"errors"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/plan"
)

func TestPlanFollowsOnlyTheLinksThatAnImageNeeds(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(os.MkdirAll(root+"/usr/lib/x", 0o755), os.MkdirAll(root+"/var/home", 0o755), os.MkdirAll(root+"/tmp/x", 0o755))
	for name, target := range map[string]string{"/lib": "/usr/lib", "/home": "var/home", "/opt": "absent", "/scratch": "tmp", "/loop": "loop", "/tmp/l": "/usr"} {
		err = errors.Join(err, os.Symlink(target, root+name))
	}
	if err != nil {
		t.Fatal(err)
	}
	cases := [][2]string{
		{"/lib/a", "/usr/lib/a"}, {"/lib/a/b", "/usr/lib/a/b"},
		{"/home/me", "/home/me"}, {"/opt/a", "/opt/a"}, {"/loop/a", "/loop/a"},
		{"/scratch/a", "/scratch/a"}, {"/tmp", "/tmp"}, {"/tmp/l/a", "/tmp/l/a"},
	}
	p := plan.Plan{Covers: []plan.Cover{{Path: "/lib/a/c"}}}
	for _, c := range cases {
		p.Mounts = append(p.Mounts, plan.Mount{Path: c[0]})
	}
	followLinks(&p, root)
	for i, c := range cases {
		if p.Mounts[i].Path != c[1] {
			t.Errorf("%s is mounted at %s, want %s", c[0], p.Mounts[i].Path, c[1])
		}
	}
	if p.Covers[0].Path != "/usr/lib/a/c" {
		t.Errorf("the cover is at %s", p.Covers[0].Path)
	}
}
