package view

import (
	"slices"

	"github.com/paddock/paddock/internal/policy"
)

// Hidden returns the absolute host paths that files.hide and "file:" secrets name,
// both as they are spelled and where they lead. It changes nothing on the host.
func Hidden(p *policy.Policy, workspace string, environ []string) ([]string, error) {
	var rules []rule
	for _, setting := range p.Files.Hide {
		rules = append(rules, rule{"files.hide", setting})
	}
	hides := len(rules)
	for _, s := range p.Secrets {
		if s.Value.From.Kind == policy.FromFile {
			rules = append(rules, rule{"the secret " + s.Value.Env + " from", policy.Setting[string]{Value: s.Value.From.Ref, Origin: s.Origin}})
		}
	}
	if len(rules) == 0 {
		return nil, nil
	}
	b := newBuilder(Config{Workspace: workspace, Environ: environ})
	b.findHome()
	found, err := b.findWorkspace()
	if err != nil {
		return nil, err
	}
	b.workspace = found.Path

	var paths []string
	for i, r := range rules {
		expansion, err := b.expander().Every(r.Value)
		if err != nil && i >= hides {
			continue // the secret then has no value, which Build reports unless it is optional
		} else if err != nil {
			return nil, r.refuse(cause(err), checkPath)
		}
		if len(expansion.Paths) == 0 && !expansion.Glob {
			expansion.Paths = []string{expansion.Literal}
		}
		for _, path := range expansion.Paths {
			found, err := b.paths.Resolve(path)
			if err != nil {
				return nil, r.refuse(cause(err), checkPath)
			}
			paths = append(paths, path, found.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
