package view

import (
	"fmt"
	"io/fs"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

const checkPath = "correct the path, or remove the rule"

// maxFileSize bounds a file that is read for the sandbox.
const maxFileSize = 4 << 20

// rule is one path in a policy, with the key that it was given for.
type rule struct {
	key string
	policy.Setting[string]
}

func (r rule) String() string {
	return fmt.Sprintf(`%s "%s" (%s)`, r.key, text.Escape(r.Value), text.Escape(r.Origin.String()))
}

func (r rule) refuse(why, next string) error {
	return fmt.Errorf("cannot use %s: %s\n%s", r, why, next)
}

func (b *builder) expander() hostpath.Expander {
	home := b.hostHome
	if home != "" {
		home = b.namedHome
	}
	return hostpath.Expander{Resolver: &b.paths, Base: b.workspace, Home: home, Getenv: b.getenv}
}

// existing resolves everything that a rule names, which must be something.
func (b *builder) existing(r rule) ([]hostpath.Resolved, error) {
	expansion, err := b.expander().First(r.Value)
	if err != nil {
		return nil, r.refuse(cause(err), checkPath)
	}
	var all []hostpath.Resolved
	for _, path := range expansion.Paths {
		found, err := b.paths.Resolve(path)
		if err != nil {
			return nil, r.refuse(cause(err), checkPath)
		}
		if found.Exists {
			all = append(all, found)
		}
	}
	switch {
	case len(all) > 0:
		return all, nil
	case expansion.Glob:
		return nil, r.refuse("nothing matches "+text.Escape(expansion.Literal), checkPath)
	}
	return nil, r.refuse(text.Escape(expansion.Literal)+" does not exist", checkPath)
}

// addGrants carries out files.read and files.write.
func (b *builder) addGrants() error {
	type grant struct {
		rule
		found hostpath.Resolved
	}
	var grants []grant
	add := func(key string, settings []policy.Setting[string], writable bool) error {
		for _, setting := range settings {
			r := rule{key, setting}
			all, err := b.existing(r)
			if err != nil {
				return err
			}
			for _, found := range all {
				if b.Private.holds(found.Path) {
					b.Notify(fmt.Sprintf("%s does nothing for %s: the private workspace is shown there\n"+
						"bring an ignored directory along with workspace.copy, or use --workspace direct", r, text.Escape(found.Path)))
					continue
				}
				grants = append(grants, grant{r, found})
				b.granted[found.Path] = setting.Origin
				b.bind(found, writable)
			}
		}
		return nil
	}
	if err := add("files.write", b.Policy.Files.Write, true); err != nil {
		return err
	}
	if err := add("files.read", b.Policy.Files.Read, false); err != nil {
		return err
	}
	// Only now is it known where a sandbox could have left a link.
	for _, g := range grants {
		if err := b.checkGrant(g.rule, g.found); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) checkGrant(r rule, found hostpath.Resolved) error {
	if err := b.refusePlanted(r, found); err != nil {
		return err
	}
	path := text.Escape(found.Path)
	switch {
	case found.Path == "/" || found.Path == "/run":
		return r.refuse("the sandbox needs its own "+path, "name the directories in it that the command needs")
	case reserved(found.Path):
		return r.refuse("the sandbox has its own /proc, /sys, /dev and /run/paddock", "remove the rule")
	case b.isOwn(found.Path):
		return r.refuse(path+" is among Paddock's own files, which no sandbox may see", "copy what the command needs to another place")
	case found.Mode&fs.ModeSocket != 0:
		return r.refuse(path+" is a socket", "relay it with network.sockets instead")
	case !found.Mode.IsDir() && !found.Mode.IsRegular():
		return r.refuse(path+" is neither a file nor a directory", "remove the rule")
	}
	return nil
}

// addRestrictions carries out files.hide, files.readonly and files.unprotect.
func (b *builder) addRestrictions() (err error) {
	var idle []string
	readonly := hostpath.Tree[policy.Origin]{}
	if b.hide, err = b.restrict("files.hide", b.Policy.Files.Hide, b.hiddenByRule, &idle); err != nil {
		return err
	}
	if b.readonly, err = b.restrict("files.readonly", b.Policy.Files.Readonly, readonly, &idle); err != nil {
		return err
	}
	if path, origin, ok := b.hiddenByRule.Nearest(b.workspace); ok {
		return fmt.Errorf("files.hide (%s) hides %s, and with it the workspace\nhide something narrower: hide beats every other rule",
			text.Escape(origin.String()), text.Escape(path))
	}
	b.restrictMounts(b.hiddenByRule.Holds, readonly.Holds)
	b.notifyIdle(idle)

	for _, setting := range b.Policy.Files.Unprotect {
		expansion, err := b.expander().First(setting.Value)
		if err != nil {
			return rule{"files.unprotect", setting}.refuse(cause(err), checkPath)
		}
		if len(expansion.Paths) == 0 {
			// A built-in guard also covers a path that does not exist yet.
			expansion.Paths = []string{expansion.Literal}
		}
		for _, path := range expansion.Paths {
			b.unprotect = append(b.unprotect, guard.Rule{Path: path, Origin: setting.Origin})
		}
	}
	return nil
}

// restrict expands rules for the guard, records where they lead in resolved, and
// describes in idle those that name nothing.
func (b *builder) restrict(key string, settings []policy.Setting[string], resolved hostpath.Tree[policy.Origin], idle *[]string) ([]guard.Rule, error) {
	var rules []guard.Rule
	for _, setting := range settings {
		r := rule{key, setting}
		expansion, err := b.expander().Every(setting.Value)
		if err != nil {
			return nil, r.refuse(cause(err), checkPath)
		}
		if len(expansion.Paths) == 0 {
			*idle = append(*idle, r.String())
			if !expansion.Glob {
				expansion.Paths = []string{expansion.Literal}
			}
		}
		for _, path := range expansion.Paths {
			found, err := b.paths.Resolve(path)
			if err != nil {
				return nil, r.refuse(cause(err), checkPath)
			}
			// Those inside are not the host's, so the rule would do nothing.
			if reserved(found.Path) && !hostpath.Within(b.workspace, found.Path) && len(found.Links) == 0 {
				return nil, r.refuse("the sandbox has its own /proc, /sys, /dev and /run", "remove the rule")
			}
			resolved[found.Path] = setting.Origin
			rules = append(rules, guard.Rule{Path: path, Origin: setting.Origin})
		}
	}
	return rules, nil
}

func (b *builder) notifyIdle(idle []string) {
	const most = 5
	for _, r := range idle[:min(most, len(idle))] {
		b.Notify(r + " matches nothing\ncheck its spelling if you meant a path that exists")
	}
	if extra := len(idle) - most; extra > 0 {
		b.Notify(fmt.Sprintf("%d more hide and readonly rules match nothing\ncheck their spelling too", extra))
	}
}

// readFiles calls use with each file that a rule names.
func (b *builder) readFiles(r rule, use func(path string, data []byte) error) error {
	all, err := b.existing(r)
	if err != nil {
		return err
	}
	for _, found := range all {
		if err := b.refusePlanted(r, found); err != nil {
			return err
		}
		if b.leaksByLink(found) {
			return r.refuse("a link that a sandbox could have made leads to the hidden file "+text.Escape(found.Path),
				"if that is the file you mean, name it directly: "+text.Shell(found.Path))
		}
		data, err := hostpath.ReadFile(found.Path, maxFileSize)
		if err != nil {
			return r.refuse(cause(err), checkPath)
		}
		if err := use(found.Path, data); err != nil {
			return err
		}
	}
	return nil
}
