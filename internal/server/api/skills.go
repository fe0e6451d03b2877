package api

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostSkillUpload = skills.MostBytes + formRoom

// Skills returns the routes of skills and their versions.
func Skills(blobs *blob.Store) []Route {
	const one, versions, version = "/v1/skills/{skill_id}", "/v1/skills/{skill_id}/versions", "/v1/skills/{skill_id}/versions/{version}"
	upload := func(r *Request) (any, error) { return uploadSkill(r, blobs) }
	return []Route{
		{Method: http.MethodPost, Path: "/v1/skills", Summary: "Upload a skill", In: Form{wire.SkillUpload{}}, Out: wire.Skill{}, MostBytes: mostSkillUpload, Handle: upload},
		{Method: http.MethodGet, Path: "/v1/skills", Summary: "List skills", Query: []string{"limit", "page", "source"}, Out: wire.Page[wire.Skill]{}, Handle: listSkills},
		{Method: http.MethodGet, Path: one, Summary: "Get a skill", Out: wire.Skill{}, Handle: func(r *Request) (any, error) {
			return r.Read(func(tx *store.Tx) (any, error) { return skills.Skills.Get(tx, r.Path("skill_id")) })
		}},
		{Method: http.MethodDelete, Path: one, Summary: "Delete a skill and its versions", Out: wire.Deleted{}, Handle: func(r *Request) (any, error) {
			return r.Write(func(tx *store.Tx) (any, error) {
				return wire.Deleted{ID: r.Path("skill_id"), Type: "skill_deleted"}, skills.Delete(tx, blobs, r.Path("skill_id"))
			})
		}},
		{
			Method: http.MethodPost, Path: versions, Summary: "Upload a version of a skill",
			In: Form{wire.SkillVersionUpload{}}, Out: wire.SkillVersion{}, MostBytes: mostSkillUpload, Handle: upload,
		},
		{
			Method: http.MethodGet, Path: versions, Summary: "List a skill's versions",
			Query: []string{"limit", "page"}, Out: wire.Page[wire.SkillVersion]{}, Handle: listSkillVersions,
		},
		{Method: http.MethodGet, Path: version, Summary: "Get a version of a skill", Out: wire.SkillVersion{}, Handle: func(r *Request) (any, error) {
			return withSkillVersion(r, func(v *skills.Version) (any, error) { return v.SkillVersion, nil })
		}},
		{Method: http.MethodGet, Path: version + "/content", Summary: "Download a version", Out: Media("application/zip"), Handle: func(r *Request) (any, error) {
			return withSkillVersion(r, func(v *skills.Version) (any, error) {
				archive, err := blobs.Content(r.Context(), r.Workspace, v.Blob)
				if errors.Is(err, fs.ErrNotExist) {
					return nil, wire.NotFound(skills.Versions.Name, v.ID) // it has just been deleted
				}
				return attachment(archive, v.Name+".zip", "application/zip"), err
			})
		}},
		{Method: http.MethodDelete, Path: version, Summary: "Delete a version of a skill", Out: wire.Deleted{}, Handle: func(r *Request) (any, error) {
			return r.Write(func(tx *store.Tx) (any, error) {
				id, err := skills.DeleteVersion(tx, blobs, r.Path("skill_id"), r.Path("version"))
				return wire.Deleted{ID: id, Type: "skill_version_deleted"}, err
			})
		}},
	}
}

// withSkillVersion calls use outside the transaction, since that may wait for the storage.
func withSkillVersion(r *Request, use func(*skills.Version) (any, error)) (any, error) {
	version, err := r.Read(func(tx *store.Tx) (any, error) { return skills.Find(tx, r.Path("skill_id"), r.Path("version")) })
	if err != nil {
		return nil, err
	}
	return use(version.(*skills.Version))
}

func listSkills(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20}, 1000)
	custom := true
	if err := cmp.Or(err, r.choice("source", skills.Custom, "anthropic", &custom)); err != nil || !custom {
		return PageOf([]wire.Skill{}, 0), err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		all, next, err := skills.Skills.List(tx, q)
		return PageOf(all, next), err
	})
}

func listSkillVersions(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20, Parent: r.Path("skill_id")}, 1000)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		if _, err := skills.Skills.Get(tx, q.Parent); err != nil {
			return nil, err
		}
		all, next, err := skills.Versions.List(tx, q)
		var described []wire.SkillVersion
		for _, version := range all {
			described = append(described, version.SkillVersion)
		}
		return PageOf(described, next), err
	})
}

// uploadSkill makes a skill, or a version of the one that the path names.
func uploadSkill(r *Request, blobs *blob.Store) (any, error) {
	id := r.Path("skill_id")
	if id != "" {
		if _, err := r.Read(func(tx *store.Tx) (any, error) { return skills.Skills.Get(tx, id) }); err != nil {
			return nil, err
		}
	}
	upload, err := blobs.Draft(r.Context(), r.Workspace, mostSkillUpload)
	if err != nil {
		return nil, err
	}
	defer upload.Close()
	label, err := readSkillForm(r, upload, id == "")
	if err != nil {
		return nil, err
	}
	packed, err := blobs.Draft(r.Context(), r.Workspace, mostSkillUpload)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	about, err := skills.Pack(packed, upload, upload.Size)
	if err == nil {
		err = packed.Sync()
	}
	if err != nil {
		return nil, err
	}
	r.Fingerprint([]byte(label))
	r.Fingerprint(packed.Digest())
	return r.Write(func(tx *store.Tx) (any, error) {
		if id != "" {
			skill, err := skills.Skills.Get(tx, id)
			if err != nil {
				return nil, err
			}
			return skills.AddVersion(tx, skill, about, packed)
		}
		skill := &wire.Skill{
			ID: wire.NewID("skill"), Type: "skill", DisplayName: cmp.Or(label, about.Name), Source: wire.SkillSource{Type: skills.Custom}, CreatedAt: wire.Now(),
		}
		_, err := skills.AddVersion(tx, skill, about, packed)
		return skill, err
	})
}

// readSkillForm writes the upload as a zip archive, unless it is one, and returns the display name.
func readSkillForm(r *Request, out io.Writer, takesLabel bool) (label string, err error) {
	archive := zip.NewWriter(out)
	files, zipped := 0, false
	err = r.eachPart(func(part formPart) (err error) {
		field := strings.TrimSuffix(part.FormName(), "[]")
		if field == "display_name" && takesLabel {
			label, err = part.text()
			return err
		} else if field != "files" {
			return wire.Unsupported(strconv.Quote(field[:min(len(field), 100)]), "the fields here are files and, for a new skill, display_name")
		}
		content, to := bufio.NewReader(part), out
		start, _ := content.Peek(4) // the copy meets the same failure
		switch files++; {
		case zipped:
			return wire.Invalid("files: send either one zip archive, or each file under its path")
		case files > skills.MostFiles:
			return wire.TooLarge("files: a skill may have at most %d files", skills.MostFiles)
		case part.path() == "" && string(start) != "PK\x03\x04" || len(part.path()) > 1024 || strings.HasSuffix(part.path(), "/"):
			return wire.Invalid("files: each needs its path as its filename, such as my-skill/SKILL.md")
		case files == 1 && string(start) == "PK\x03\x04" && (!strings.Contains(part.path(), "/") || strings.HasSuffix(part.path(), ".zip")):
			zipped = true
		default:
			if to, err = archive.CreateHeader(&zip.FileHeader{Name: part.path()}); err != nil {
				return err
			}
		}
		_, err = io.Copy(to, content)
		return err
	})
	switch {
	case err != nil:
		return "", err
	case files == 0:
		return "", wire.Invalid("files: is required")
	case utf8.RuneCountInString(label) > 255 || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl):
		return "", wire.Invalid("display_name: must be one line of at most 255 characters")
	case zipped:
		return label, nil
	}
	return label, archive.Close()
}
