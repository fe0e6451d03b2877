package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
)

// Private says that the sandbox sees the host's directory Source at Path, and so
// cannot change what the host has there.
type Private struct{ Source, Path string }

// onHost returns where the file that the sandbox sees at path is kept.
func (p Private) onHost(path string) string {
	if hostpath.Within(path, p.Path) {
		return p.Source + path[len(p.Path):]
	}
	return path
}

func (p *pass) checkAnchor() {
	path := p.cfg.Anchor
	if path == "" || p.phase == ending {
		return
	}
	p.watchName(path)
	if now := p.look(path); p.phase == starting {
		p.anchor = now
	} else if !now.sameFile(p.anchor) {
		p.fail(fmt.Errorf("%s was moved or removed, so the private workspace no longer covers that path\nstart the sandbox again", p.show(path)))
	}
}

// Obeyed lists the paths that the host runs or obeys on behalf of a checkout that
// no Guard watches. Links and settings may lead them out of it. repo may be nil.
func Obeyed(workspace, home string, repo *gitrepo.Repo) ([]string, error) {
	var paths []string
	roots := []string{workspace}
	if repo != nil {
		roots = append(roots, repo.Top)
		config, err := gitrepo.Loader{Home: home, EveryInclude: true, Visit: func(path string) bool {
			paths = append(paths, path)
			return true
		}}.Load(repo.CommonDir+"/config", repo.GitDir+"/config.worktree")
		if err != nil {
			return nil, err
		}
		for _, hooks := range hookPaths([]string{repo.CommonDir + "/hooks"}, config.Entries) {
			paths = append(paths, gitrepo.Join(repo.Top, gitrepo.ExpandHome(hooks, home)))
		}
	}
	for _, root := range slices.Compact(roots) {
		for name := range strings.FieldsSeq(projectFiles) {
			paths = append(paths, gitrepo.Join(root, name))
		}
	}
	return paths, nil
}
