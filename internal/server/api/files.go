package api

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Files returns the routes of the Files API.
func Files(blobs *blob.Store) []Route {
	const one = "/v1/files/{file_id}"
	return []Route{{
		Method: http.MethodPost, Path: "/v1/files", Summary: "Upload a file", In: Form{wire.FileUpload{}}, Out: wire.File{},
		MostBytes: blob.MostFileBytes + formRoom, Handle: func(r *Request) (any, error) { return uploadFile(r, blobs) },
	}, {
		Method: http.MethodGet, Path: "/v1/files", Summary: "List files", Out: wire.FilePage{},
		Query: []string{"limit", "page", "after_id", "before_id", "scope_id", "ids"}, Handle: listFiles,
	}, {
		Method: http.MethodGet, Path: one, Summary: "Describe a file", Out: wire.File{},
		Handle: func(r *Request) (any, error) {
			return r.Read(func(tx *store.Tx) (any, error) {
				file, err := blob.Files.Get(tx, r.Path("file_id"))
				if err != nil {
					return nil, err
				}
				return file.File, nil
			})
		},
	}, {
		Method: http.MethodGet, Path: one + "/content", Summary: "Download a file", Out: Media("application/octet-stream"),
		Handle: func(r *Request) (any, error) {
			file, content, err := blobs.OpenFile(r.Context(), r.Workspace, r.Path("file_id"))
			if err != nil {
				return nil, err
			}
			return attachment(content, path.Base(file.Filename), file.MimeType), nil
		},
	}, {
		Method: http.MethodDelete, Path: one, Summary: "Delete a file", Out: wire.Deleted{},
		Handle: func(r *Request) (any, error) {
			return r.Write(func(tx *store.Tx) (any, error) {
				return wire.Deleted{ID: r.Path("file_id"), Type: "file_deleted"}, blobs.DeleteFile(tx, r.Path("file_id"))
			})
		},
	}}
}

func uploadFile(r *Request, blobs *blob.Store) (any, error) {
	draft, err := blobs.Draft(r.Context(), r.Workspace, blob.MostFileBytes)
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	var name, kind, life string
	seen := map[string]bool{}
	err = r.eachPart(func(part formPart) (err error) {
		field := part.FormName()
		switch {
		case seen[field]:
			return wire.Invalid("%s: give it only once", field)
		case field == "file":
			name = part.path()[strings.LastIndexAny(part.path(), `/\`)+1:]
			kind, _, _ = mime.ParseMediaType(part.Header.Get("Content-Type")) // without one it is guessed
			_, err = io.Copy(draft, part)
		case field == "expires_in_seconds":
			life, err = part.text()
		default:
			return wire.Unsupported(strconv.Quote(field[:min(len(field), 100)]), "the fields here are: expires_in_seconds, file")
		}
		seen[field] = true
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case !seen["file"]:
		return nil, wire.Invalid("file: is required")
	case len(name) > 255 || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || name == "." || name == "..":
		return nil, wire.Invalid("file: its filename must be a name of at most 255 bytes of UTF-8, with no control character")
	}
	file := draft.Describe(name)
	if strings.Contains(kind, "/") && len(kind) <= 255 && kind != "application/octet-stream" {
		file.MimeType = kind
	}
	if name == "" {
		file.Filename = "unnamed" + extensionOf(file.MimeType)
	}
	if seen["expires_in_seconds"] {
		const least, most = 3600, 90 * 24 * 3600
		seconds, err := strconv.Atoi(life)
		if err != nil || seconds < least || seconds > most {
			return nil, wire.Invalid("expires_in_seconds: must be a whole number from %d to %d", least, most)
		}
		file.ExpiresAt = new(file.CreatedAt.Add(time.Duration(seconds) * time.Second))
	}
	if err := draft.Sync(); err != nil {
		return nil, err
	}
	r.Fingerprint([]byte(name + "\n" + kind + "\n" + life))
	r.Fingerprint(draft.Digest())
	return r.Write(func(tx *store.Tx) (any, error) { return file, draft.KeepAs(tx, file) })
}

func extensionOf(kind string) string {
	usual := map[string]string{"text/plain": ".txt", "text/html": ".html", "image/jpeg": ".jpg"}
	all, _ := mime.ExtensionsByType(kind) // an unknown type has none
	if usual[kind] != "" || len(all) == 0 || kind == "application/octet-stream" {
		return usual[kind]
	}
	return all[0]
}

func listFiles(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20}, 1000)
	scope, scopeErr := r.One("scope_id")
	after, afterErr := r.One("after_id")
	before, beforeErr := r.One("before_id")
	if err := cmp.Or(err, scopeErr, afterErr, beforeErr); err != nil {
		return nil, err
	}
	q.Parent = scope
	ids := slices.Compact(slices.Sorted(slices.Values(r.Query["ids"])))
	switch {
	case len(ids) > 100:
		return nil, wire.Invalid("ids: may have at most 100 entries")
	case len(ids) > 0 && (r.Query.Has("limit") || q.After != 0 || after+before != ""):
		return nil, wire.Invalid("ids: does not go with limit, page, after_id or before_id")
	case after != "" && before != "" || after+before != "" && q.After != 0:
		return nil, wire.Invalid("page: give only one of page, after_id and before_id")
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		if len(ids) > 0 {
			files, err := filesByID(tx, ids, scope)
			return filePage(files, 0, false), err
		}
		if after+before != "" {
			if q.After, err = blob.Files.Position(tx, after+before); err != nil {
				return nil, err
			}
		}
		q.OldestFirst = before != ""
		files, next, err := blob.Files.List(tx, q)
		if q.OldestFirst {
			slices.Reverse(files)
			return filePage(files, 0, next != 0), err
		}
		return filePage(files, next, next != 0), err
	})
}

func filesByID(tx *store.Tx, ids []string, scope string) (files []*blob.File, err error) {
	for _, id := range ids {
		file, err := blob.Files.Find(tx, id)
		if err != nil {
			return nil, err
		}
		if file != nil && (scope == "" || file.Scope != nil && file.Scope.ID == scope) {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b *blob.File) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return files, nil
}

func filePage(files []*blob.File, next int64, more bool) wire.FilePage {
	var described []wire.File
	for _, file := range files {
		described = append(described, file.File)
	}
	page := wire.FilePage{Page: PageOf(described, next), HasMore: more}
	if len(files) > 0 {
		page.FirstID, page.LastID = &files[0].ID, &files[len(files)-1].ID
	}
	return page
}
