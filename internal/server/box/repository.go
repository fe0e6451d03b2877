package box

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools/spec"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/volume"
)

const (
	cloneTime = 10 * time.Minute
	tokenName = "REPOSITORY_TOKEN"
)

var (
	repositoryURL = regexp.MustCompile(`^https://[A-Za-z0-9.-]+(:[0-9]{1,5})?/[\w-][\w.-]*/[\w.-]+/?$`)
	branchName    = regexp.MustCompile(`^[^-/\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]{0,254}$`)
	commitSHA     = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
)

// Problem is a repository that could not be cloned, for a session.error event. The session goes on without it.
type Problem struct {
	// Type is such as repository_not_found_error.
	Type, Message, RepositoryURL string
}

func (m *Manager) readRepository(tx *store.Tx, r *resource, params json.RawMessage, at string) (err error) {
	var p wire.RepositoryResourceParams
	if err := wire.Decode(params, &p, at); err != nil {
		return err
	}
	name := strings.TrimSuffix(path.Base(p.URL), ".git")
	// The message leaves out the URL, which may hold a token.
	if _, ok := hostOf(p.URL); !ok || len(p.URL) > 512 || !repositoryURL.MatchString(p.URL) || strings.Trim(name, ".") == "" {
		return wire.Invalid("%s: must be such as https://github.com/owner/repo, with any token in authorization_token", field(at, "url"))
	}
	if c := p.Checkout; c != nil && (c.Type != "branch" || c.SHA != "" || !branchName.MatchString(c.Name)) &&
		(c.Type != "commit" || c.Name != "" || !commitSHA.MatchString(c.SHA)) {
		return wire.Invalid("%s: must be of the type branch with a branch's name, or of the type commit with a full sha", field(at, "checkout"))
	}
	r.URL, r.Checkout = p.URL, p.Checkout
	if r.MountPath, err = mountPath(cmp.Or(p.MountPath, name), view.TenantWorkspace, at); err != nil || p.Token == "" {
		return err
	}
	return m.seal(tx, r, p.Token, at)
}

func (m *Manager) seal(tx *store.Tx, r *resource, token, at string) (err error) {
	if checkValue(token) != nil {
		return wire.Invalid("%s: must be one line of 8 to 16384 printable ASCII characters", field(at, "authorization_token"))
	}
	r.Sealed, err = m.config.Secrets.Seal(tx.Workspace, r.ID, []byte(token))
	return err
}

// SetToken replaces a repository's token. A clone that has failed is tried again in the next turn.
func (m *Manager) SetToken(tx *store.Tx, session, id, token string) (wire.Resource, error) {
	r, err := findResource(tx, session, id)
	if err != nil {
		return wire.Resource{}, err
	} else if r.Type != wire.RepositoryResource {
		return wire.Resource{}, wire.Invalid("authorization_token: only a github_repository has one")
	}
	if err := m.seal(tx, r, token, ""); err != nil {
		return wire.Resource{}, err
	}
	r.UpdatedAt = wire.Now()
	if err := m.changed(tx, session, resourceChange{}); err != nil {
		return wire.Resource{}, err
	}
	return r.Resource, resources.Put(tx, r)
}

// clone runs git in a sandbox of its own, which has none of the session's files, reaches only the
// repository's host, and holds a placeholder for the token. The session's sandbox does not get even that.
func (b *Box) clone(ctx context.Context, r *resource) (*Problem, error) {
	ctx, cancel := b.bounded(ctx)
	defer cancel()
	host, _ := hostOf(r.URL) // it was checked when it was stored
	l := launch{
		name: b.spec.Session + "-clone", dir: filepath.Join(b.dir, cloningDir), ceiling: b.m.ceiling(b.spec.Workspace),
		tenant: &policy.Tenant{Hosts: []policy.HostRule{host}}, log: b.log, witness: b.m.witness(b.spec, wire.FromRepository),
	}
	if l.witness != nil {
		l.witness.repository = r.URL
	}
	if r.Sealed != nil {
		token, err := b.m.config.Secrets.Unseal(b.spec.Workspace, r.ID, r.Sealed)
		if err != nil {
			return nil, err
		}
		l.variables = []Variable{{Name: tokenName, Value: string(token), Hosts: []string{host.String()}}}
	}
	if err := volume.RemoveTree(l.dir); err != nil {
		return nil, err
	}
	defer volume.RemoveTree(l.dir) //nolint:errcheck // it goes with the session
	cloner, err := b.m.start(ctx, l)
	if err != nil {
		return nil, err
	}
	problem := cloner.fetch(ctx, r.Resource)
	cloner.stop()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if problem != nil {
		return problem, nil
	} else if err := cloner.lost(); err != nil {
		b.log.Warn("a clone could not be fetched from its sandbox", "resource", r.ID, "error", err)
		return &Problem{"repository_clone_error", "the repository was not cloned: its files could not be fetched from the sandbox", r.URL}, nil
	}
	if err := b.keepBaseline(ctx, r, filepath.Join(l.dir, workspaceDir)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(b.dir, reposDir), 0o700); err != nil {
		return nil, err
	}
	return nil, os.Rename(filepath.Join(l.dir, workspaceDir), b.repositoryDir(r))
}

// fetch clones a repository into the workspace.
func (r *running) fetch(ctx context.Context, repository wire.Resource) *Problem {
	var login []string
	if placeholder := r.placeholders()[tokenName]; placeholder != "" {
		login = []string{"-c", "http.extraHeader=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+placeholder))}
	}
	git := func(args ...string) spec.Result {
		return r.call(ctx, "exec", map[string]any{"executable": "git", "args": slices.Concat(login, args), "timeout_ms": cloneTime.Milliseconds()})
	}
	checkout, clone := cmp.Or(repository.Checkout, new(wire.Checkout)), []string{"clone", "--quiet"}
	if checkout.Name != "" {
		clone = append(clone, "--branch="+checkout.Name)
	} else if checkout.SHA != "" {
		clone = append(clone, "--no-checkout")
	}
	result := git(append(clone, "--", repository.URL, ".")...)
	kind := cloneFailure(result)
	if result.State == spec.Success && checkout.SHA != "" {
		kind = "repository_checkout_error"
		// A commit that is on no branch, as that of a pull request, has to be asked for.
		if result = git("checkout", "--quiet", "--detach", checkout.SHA); result.State != spec.Success {
			if result = git("fetch", "--quiet", "origin", checkout.SHA); result.State == spec.Success {
				result = git("checkout", "--quiet", "--detach", checkout.SHA)
			}
		}
	}
	if result.State == spec.Success {
		return nil
	}
	said := strings.Join(strings.Fields(r.sandbox.Redact(result.Text)), " ")
	if len(result.Denials) > 0 {
		said = result.Denials[0].Target + " is denied: " + result.Denials[0].Reason
	} else if kind == "repository_authentication_error" {
		said = "its host wants a valid authorization_token"
	}
	return &Problem{kind, "the repository was not cloned: " + strings.ToValidUTF8(said[:min(len(said), 1000)], ""), repository.URL}
}

// cloneFailure goes by git's words, which in the sandbox are English.
func cloneFailure(result spec.Result) string {
	says := func(words ...string) bool {
		return len(result.Denials) == 0 && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(result.Text, word) })
	}
	switch {
	case says("could not read Username", "Authentication failed", "returned error: 401"):
		return "repository_authentication_error"
	case says("returned error: 403"):
		return "repository_forbidden_error"
	case says("not found in upstream", "checkout failed"):
		return "repository_checkout_error"
	case says("' not found", "returned error: 404"):
		return "repository_not_found_error"
	}
	return "repository_clone_error"
}
