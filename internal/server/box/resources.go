package box

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/view"
)

const (
	mostResources    = 500
	mostRepositories = 20
	mostMountPath    = 1024
)

// resource is one as it is stored.
type resource struct {
	wire.Resource
	Session string `json:"session_id"`
	// Blob is a file's. The session has its own use of it, so it outlasts the file.
	Blob string `json:"blob,omitempty"`
	// Sealed is a repository's token.
	Sealed []byte `json:"sealed,omitempty"`
}

var resources = store.Kind[resource]{Name: "resource", Index: func(r *resource) store.Index {
	return store.Index{ID: r.ID, Parent: r.Session, Created: r.CreatedAt}
}}

func resourcesOf(tx *store.Tx, session string) ([]*resource, error) {
	all, _, err := resources.List(tx, store.Query{Parent: session, OldestFirst: true})
	return all, err
}

func findResource(tx *store.Tx, session, id string) (*resource, error) {
	r, err := resources.Get(tx, id)
	if err == nil && r.Session != session {
		return nil, wire.NotFound(resources.Name, id)
	}
	return r, err
}

// Resource returns one of a session's, or a 404.
func Resource(tx *store.Tx, session, id string) (wire.Resource, error) {
	r, err := findResource(tx, session, id)
	if err != nil {
		return wire.Resource{}, err
	}
	return r.Resource, nil
}

// ListResources returns a page of those of the session that is q's Parent. It is never nil.
func ListResources(tx *store.Tx, q store.Query) (page []wire.Resource, next int64, err error) {
	stored, next, err := resources.List(tx, q)
	page = []wire.Resource{}
	for _, r := range stored {
		page = append(page, r.Resource)
	}
	return page, next, err
}

// Resources lists a session's resources. It is never nil.
func Resources(tx *store.Tx, session string) ([]wire.Resource, error) {
	all, _, err := ListResources(tx, store.Query{Parent: session, OldestFirst: true})
	return all, err
}

// AddResources checks and stores the resources field of a new session.
func (m *Manager) AddResources(tx *store.Tx, session string, params []json.RawMessage) ([]wire.Resource, error) {
	added := []wire.Resource{}
	for i, one := range params {
		r, err := m.add(tx, session, one, added, fmt.Sprintf("resources[%d]", i))
		if err != nil {
			return nil, err
		}
		added = append(added, r)
	}
	return added, nil
}

// AddFile gives a file to a session that exists.
func (m *Manager) AddFile(tx *store.Tx, session string, params json.RawMessage) (wire.Resource, error) {
	if kind, _ := wire.Variant(params, ""); kind != wire.FileResource {
		return wire.Resource{}, wire.Invalid(`type: must be "file"; a repository is given when the session is created`)
	}
	others, err := Resources(tx, session)
	if err != nil {
		return wire.Resource{}, err
	}
	if err := m.changed(tx, session, resourceChange{}); err != nil {
		return wire.Resource{}, err
	}
	return m.add(tx, session, params, others, "")
}

// field names a field of the object whose path is at.
func field(at, name string) string { return strings.TrimPrefix(at+"."+name, ".") }

func (m *Manager) add(tx *store.Tx, session string, params json.RawMessage, others []wire.Resource, at string) (wire.Resource, error) {
	now := wire.Now()
	r := &resource{Session: session, Resource: wire.Resource{ID: wire.NewID("sesrsc"), CreatedAt: now, UpdatedAt: now}}
	var err error
	switch r.Type, err = wire.Variant(params, at); {
	case err != nil:
	case r.Type == wire.FileResource:
		err = r.readFile(tx, params, at)
	case r.Type == wire.RepositoryResource:
		err = m.readRepository(tx, r, params, at)
	default:
		err = wire.Unsupported(field(at, "type"), fmt.Sprintf("%.40q is neither file nor github_repository", r.Type))
	}
	if err == nil {
		err = cmp.Or(checkPlace(r.Resource, others, at), m.checkInPod(r.Resource, at))
	}
	if err != nil {
		return wire.Resource{}, err
	}
	return r.Resource, resources.Put(tx, r)
}

func (r *resource) readFile(tx *store.Tx, params json.RawMessage, at string) error {
	var p wire.FileResourceParams
	if err := wire.Decode(params, &p, at); err != nil {
		return err
	} else if p.FileID == "" {
		return wire.Invalid("%s: is required", field(at, "file_id"))
	}
	file, err := blob.Usable(tx, p.FileID)
	if err != nil {
		return err
	}
	r.FileID, r.Blob = file.ID, file.Blob
	if r.MountPath, err = mountPath(cmp.Or(p.MountPath, file.ID), uploadsPath, at); err != nil {
		return err
	}
	return blob.Hold(tx, file.Blob)
}

// mountPath makes a path absolute, from base.
func mountPath(given, base, at string) (string, error) {
	parts := strings.Split(given, "/")
	if len(given) > mostMountPath || len(parts) > 32 || strings.ContainsFunc(given, unicode.IsControl) ||
		slices.ContainsFunc(parts, func(part string) bool { return part == ".." || len(part) > 255 }) {
		return "", wire.Invalid("%s: must be a path of at most %d bytes and 32 parts, with no .. and no control character", field(at, "mount_path"), mostMountPath)
	}
	if path.IsAbs(given) {
		base = "/"
	}
	return path.Join(base, given), nil
}

// inUploads is a file's path beneath the uploads, where it also is if its mount_path is elsewhere.
func inUploads(mountPath string) string {
	if hostpath.Within(mountPath, uploadsPath) {
		return mountPath[len(uploadsPath):]
	}
	return mountPath
}

// checkPlace keeps a resource out of the way of the sandbox's own paths, and of the others.
func checkPlace(r wire.Resource, others []wire.Resource, at string) error {
	isFile := r.Type == wire.FileResource
	refuse := func(why string) error {
		return wire.Invalid("%s: %q would be in the way of %q; choose another", field(at, "mount_path"), r.MountPath, why)
	}
	for own := range strings.FieldsSeq("/bin /dev /etc /lib /lib32 /lib64 /libx32 /nix /opt /proc /run /sbin /sys /usr /var " + outputsPath) {
		if hostpath.Overlap(r.MountPath, own) {
			return refuse(own)
		}
	}
	for _, dir := range []string{"/tmp", view.TenantHome, uploadsPath, skillsPath} {
		// A repository may be the workspace.
		if hostpath.Within(dir, r.MountPath) && (isFile || r.MountPath != view.TenantWorkspace) {
			return refuse(dir)
		}
	}
	if hostpath.Within(r.MountPath, skillsPath) || !isFile && hostpath.Within(r.MountPath, uploadsPath) {
		return refuse(path.Dir(r.MountPath))
	}
	repositories := 0
	for _, other := range others {
		clash := hostpath.Overlap(r.MountPath, other.MountPath)
		switch otherIsFile := other.Type == wire.FileResource; {
		case isFile && otherIsFile:
			clash = hostpath.Overlap(inUploads(r.MountPath), inUploads(other.MountPath))
		case isFile: // it may lie in a repository
			clash = hostpath.Within(other.MountPath, r.MountPath)
		case otherIsFile:
			clash = hostpath.Within(r.MountPath, other.MountPath)
		default:
			repositories++
		}
		if clash {
			return refuse(other.MountPath)
		}
	}
	if len(others) >= mostResources || repositories >= mostRepositories {
		return wire.Invalid("resources: a session may have at most %d, and %d of them repositories", mostResources, mostRepositories)
	}
	return nil
}

// checkInPod refuses what a Pod cannot mount. A file beneath the uploads is no mount of its own.
func (m *Manager) checkInPod(r wire.Resource, at string) error {
	if m.config.InPod == nil || !strings.Contains(r.MountPath, ":") || hostpath.Within(r.MountPath, uploadsPath) {
		return nil
	}
	return wire.Invalid("%s: %q has a colon, which this server's sandboxes allow only in a file's path beneath %s; choose another",
		field(at, "mount_path"), r.MountPath, uploadsPath)
}

// DeleteResource takes one from a session. A repository's clone stays on disk, unseen, until the session is deleted.
func (m *Manager) DeleteResource(tx *store.Tx, session, id string) error {
	r, err := findResource(tx, session, id)
	if err == nil && r.Blob != "" {
		err = m.config.Blobs.Release(tx, r.Blob)
	}
	if err != nil {
		return err
	}
	var change resourceChange
	if r.Blob != "" {
		change.Removed = r.MountPath
	}
	if err := m.changed(tx, session, change); err != nil {
		return err
	}
	return resources.Delete(tx, id)
}

func (m *Manager) forgetResources(tx *store.Tx, session string) error {
	all, err := resourcesOf(tx, session)
	for _, r := range all {
		if r.Blob != "" {
			err = errors.Join(err, m.config.Blobs.Release(tx, r.Blob))
		}
	}
	return errors.Join(err, resources.DeleteAll(tx, session))
}
