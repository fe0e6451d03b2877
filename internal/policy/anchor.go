package policy

import (
	"path"
	"strings"
)

// Anchor makes a layer's relative paths relative to dir, which is itself
// relative to the workspace, such as "../..".
func (p *Policy) Anchor(dir string) {
	anchor := func(s *string) {
		if !path.IsAbs(*s) && *s != "~" && !strings.HasPrefix(*s, "~/") && !startsWithVariable(*s) {
			*s = dir + "/" + *s
		}
	}
	files := p.Files
	for _, list := range [][]Setting[string]{
		files.Read, files.Write, files.Readonly, files.Hide, files.Unprotect,
		p.Network.Sockets, p.Network.CAFiles, p.Env.Files,
	} {
		for i := range list {
			anchor(&list[i].Value)
		}
	}
	for i := range p.Mounts {
		mount := &p.Mounts[i].Value
		if anchor(&mount.At); mount.From != "" {
			anchor(&mount.From)
		}
	}
	for i := range p.Secrets {
		if from := &p.Secrets[i].Value.From; from.Kind == FromFile {
			anchor(&from.Ref)
		}
	}
	if strings.Contains(p.Approvals.Words()[0], "/") {
		anchor(&p.Approvals.Command.Value)
	}
}
