package guard

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// projectFiles are run or obeyed by tools that the user starts in the project.
// HEAD is one because, once .git is broken, it makes git take the directory
// itself for a repository.
const projectFiles = `HEAD paddock.toml .envrc .mcp.json
	.vscode/tasks.json .vscode/settings.json .vscode/launch.json
	.claude/settings.json .claude/settings.local.json .claude/hooks .claude/commands .claude/agents .claude/skills
	.codex/config.toml .codex/hooks.json .codex/hooks .codex/rules .codex/agents .agents/plugins
	.gemini/settings.json .gemini/.env .gemini/hooks .gemini/commands .gemini/agents .gemini/extensions .gemini/policies
	.cursor/mcp.json .cursor/hooks.json
	.pi/settings.json .pi/mcp.json .pi/extensions .pi/npm .pi/git .pi/SYSTEM.md .pi/APPEND_SYSTEM.md
	.pi/agents .pi/subagents/schedules
	opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc
	tui.json tui.jsonc .opencode/tui.json .opencode/tui.jsonc
	.opencode/package.json .opencode/package-lock.json .opencode/bun.lock .opencode/.npmrc .opencode/node_modules
	.opencode/plugin .opencode/plugins .opencode/tool .opencode/tools
	.opencode/command .opencode/commands .opencode/agent .opencode/agents`

// target is a path to guard.
type target struct {
	path string
	kind plan.CoverKind
	// inPlace covers the path if it appears, instead of quarantining it.
	inPlace bool
	// builtin marks a guard that Unprotect can lift.
	builtin bool
}

func (p *pass) guardRules() {
	// Otherwise an area could be renamed, and a copy without covers take its place.
	for _, root := range p.cfg.Writable {
		if p.movable(root) {
			p.protect(target{path: root, kind: plan.Pin, inPlace: true})
		}
	}
	if p.movable(p.cfg.Workspace) {
		p.protect(target{path: p.cfg.Workspace, kind: plan.Pin, inPlace: true})
	}
	for _, path := range p.cfg.Trusted {
		p.protect(target{path: path, kind: plan.ReadOnly})
	}
	for _, path := range p.cfg.UserFiles {
		p.protect(target{path: path, kind: plan.ReadOnly, builtin: true})
	}
	above := hostpath.Tree[bool]{}
	for _, rule := range p.cfg.Readonly {
		if end := p.protect(target{path: rule.Path, kind: plan.ReadOnly}); !p.writable(end.path) {
			above[end.path] = true
		}
	}
	// A rule above a writable area holds inside it too.
	for _, root := range p.cfg.Writable {
		if above.Holds(root) {
			p.protect(target{path: root, kind: plan.ReadOnly})
		}
	}
	for _, rule := range p.cfg.Hide {
		p.warnOfLinks(p.protect(target{path: rule.Path, kind: plan.Hide, inPlace: p.isEnvFile(rule.Path)}))
	}
}

func (p *pass) guardProjectFiles() {
	roots := []string{p.cfg.Workspace}
	if repo := p.cfg.Repo; repo != nil && repo.Top != p.cfg.Workspace && p.writable(repo.Top) {
		roots = append(roots, repo.Top)
	}
	for _, root := range roots {
		for name := range strings.FieldsSeq(projectFiles) {
			p.protectBuiltin(gitrepo.Join(root, name))
		}
		p.sealOpenCode(gitrepo.Join(root, ".opencode"))
	}
}

// sealOpenCode makes all of .opencode read-only. OpenCode installs packages there
// at every start, only for quarantine to take them, unless it cannot write. Just
// before that it makes a .gitignore, without which it does not start.
func (p *pass) sealOpenCode(dir string) {
	end := p.end(dir)
	liftsPart := func(l lift) bool {
		return slices.ContainsFunc(l.paths, func(path string) bool { return hostpath.Within(path, dir) })
	}
	if !end.node.isDir() || p.absent[end.path] || slices.ContainsFunc(p.lifts, liftsPart) {
		return
	}
	p.watchName(end.path + "/.gitignore")
	if p.look(end.path + "/.gitignore").exists() {
		p.protect(target{path: dir, kind: plan.ReadOnly, builtin: true})
	}
}

// protectBuiltin makes path read-only, along with whatever the links directly in it lead to.
func (p *pass) protectBuiltin(path string) step {
	end := p.protect(target{path: path, kind: plan.ReadOnly, builtin: true})
	if !end.node.isDir() || p.lifted[path] {
		return end
	}
	p.watchAll(end.path)
	for _, entry := range p.list(end.path) {
		if entry.Type() == fs.ModeSymlink {
			p.protect(target{path: gitrepo.Join(end.path, entry.Name()), kind: plan.ReadOnly, builtin: true})
		}
	}
	return end
}

// protect covers t and pins the way to it, or notes that it is missing. It
// returns where t leads, with no node if that was quarantined.
func (p *pass) protect(t target) step {
	steps := p.resolve(t.path)
	if t.builtin && p.isLifted(t.path, steps) {
		return steps[len(steps)-1]
	}
	steps = p.evict(t, steps)
	end := steps[len(steps)-1]
	conceals := t.kind == plan.Hide || t.kind == plan.Replace
	covered := end.node.exists() && (conceals || p.writable(end.path))
	if t.kind == plan.Replace && end.node.exists() && !end.node.isRegular() && end.node.format != unix.S_IFIFO {
		return end
	}
	for i, s := range steps {
		last := i == len(steps)-1
		if p.movable(s.path) || conceals && (last || !s.node.isDir()) {
			p.watchName(s.path)
		}
		switch {
		case last && covered:
			p.want(s.path, s.node, t.kind)
			delete(p.absent, s.path)
		case !p.movable(s.path):
		case s.node.isLink(), s.node.isDir() && (!p.absent[s.path] || p.cameBack(s)):
			p.want(s.path, s.node, plan.Pin)
			delete(p.absent, s.path)
		case s.node.isDir() && covered:
			// It stays absent, since it can be swapped for a link until the pin is on.
			p.want(s.path, s.node, plan.Pin).born = true
		case p.wanted[s.path] != nil && !s.node.isDir(): // a file in the way, with a cover of its own
		case !t.inPlace:
			p.absent[s.path] = true
			if last {
				p.missing = append(p.missing, s.path)
			}
		}
	}
	return end
}

// evict quarantines the first thing on the way to t that appeared during the run
// and matters: a link, or t itself. It returns the way as it is afterwards.
func (p *pass) evict(t target, steps []step) []step {
	if p.phase == starting {
		return steps
	}
	for range maxLinks {
		end := steps[len(steps)-1]
		i := slices.IndexFunc(steps, func(s step) bool {
			matters := s.node.isLink() || s == end && s.node.exists() && t.kind != plan.Pin
			return matters && p.absent[s.path] && !p.sealed(s.path) && !p.cameBack(s)
		})
		if i < 0 {
			break
		}
		p.quarantine(steps[i].path, "it is guarded, and was not there before")
		steps = p.resolve(t.path)
	}
	return steps
}

// cameBack reports whether s is the host's successor to something that it removed.
// A sandbox cannot remove a covered path, but it could create one that is gone.
func (p *pass) cameBack(s step) bool {
	old := p.held[s.path]
	if old == nil || old.gone.IsZero() || old.born {
		return false
	}
	if p.now.Sub(old.gone) < p.grace {
		return true
	}
	if old.digest == "" {
		return false
	}
	if s.node.isRegular() && s.node.size < old.node.size && p.phase == running {
		time.Sleep(20 * time.Millisecond) // it may be half written
	}
	if digest(s.path, s.node) != old.digest {
		return false
	}
	old.returned, old.node = true, s.node
	return true
}

// expired reports whether the host removed a covered path and did not put it back.
func (p *pass) expired(path string) bool {
	old := p.held[path]
	return old != nil && !old.gone.IsZero() && p.now.Sub(old.gone) >= p.grace
}

func (p *pass) warnOfLinks(hidden step) {
	if hidden.node.isRegular() && hidden.node.links > 1 {
		p.sayOnce("%s is hidden, but has other hard links, which are not\nfind them with: find . -samefile %s",
			p.show(hidden.path), text.Shell(hidden.path))
	}
}
