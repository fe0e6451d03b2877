package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/server/servertest"
)

func namedFile(name, content string) io.Reader {
	return anthropic.File(strings.NewReader(content), name, "")
}

func (r *rig) uploadFile(name, content string, options ...option.RequestOption) *anthropic.BetaFileMetadata {
	r.t.Helper()
	file, err := r.client.Beta.Files.Upload(r.t.Context(), anthropic.BetaFileUploadParams{File: namedFile(name, content)}, options...)
	must(r.t, err)
	return file
}

func (r *rig) downloaded(response *http.Response, err error) string {
	r.t.Helper()
	must(r.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if must(r.t, err); !strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") {
		r.t.Errorf("it is not an attachment: %v", response.Header)
	}
	return string(data)
}

func (r *rig) fileContent(id string) string {
	r.t.Helper()
	return r.downloaded(r.client.Beta.Files.Download(r.t.Context(), id, anthropic.BetaFileDownloadParams{})) //nolint:bodyclose // it does
}

func (r *rig) wantBlobs(count int) {
	r.t.Helper()
	if r.Installation != nil {
		soon(r.t, fmt.Sprint("the storage has ", count, " blobs"), func() bool { return len(r.Installation.Objects.Sizes(r.t, "files/")) == count })
	} else if blobs, _ := filepath.Glob(r.Data + "/blobs/*/*"); len(blobs) != count {
		r.t.Errorf("got %v, want %d blobs", blobs, count)
	}
}

func TestFilesAreKeptListedAndBounded(t *testing.T) {
	r := serve(t, servertest.Options{Config: "[defaults]\nstorage_mib = 1\n"})
	ctx, files := t.Context(), r.client.Beta.Files
	once := option.WithHeader("Idempotency-Key", "once")
	a, b, c := r.uploadFile("../dir/a é.csv", "1,2", once), r.uploadFile("b.html", "<script>"), r.uploadFile("dir/", "plain")
	if again := r.uploadFile("../dir/a é.csv", "1,2", once); again.ID != a.ID {
		t.Error("a repeat has made another file")
	}
	if got := fmt.Sprintln(a.Filename, a.MimeType, a.SizeBytes, c.Filename); got != "a é.csv text/csv 3 unnamed.txt\n" {
		t.Errorf("got %s", got)
	}
	r.Kill()
	r.start()
	if got := r.fileContent(a.ID) + r.fileContent(b.ID); got != "1,2<script>" {
		t.Errorf("after kill -9, got %q", got)
	}

	var paged []string
	pages := files.ListAutoPaging(ctx, anthropic.BetaFileListParams{Limit: anthropic.Int(2)})
	for pages.Next() {
		paged = append(paged, pages.Current().ID)
	}
	chosen, err := files.List(ctx, anthropic.BetaFileListParams{IDs: []string{b.ID, "file_missing", b.ID}})
	if must(t, err); fmt.Sprint(paged, pages.Err(), len(chosen.Data)) != fmt.Sprint([]string{c.ID, b.ID, a.ID}, nil, 1) {
		t.Errorf("got %v, %v and %v", paged, pages.Err(), chosen.Data)
	}
	for query, want := range map[string]string{
		"limit=1&after_id=" + c.ID:  fmt.Sprint(b.ID, b.ID, true),
		"after_id=" + c.ID:          fmt.Sprint(b.ID, a.ID, false),
		"limit=1&before_id=" + a.ID: fmt.Sprint(b.ID, b.ID, true),
		"before_id=" + a.ID:         fmt.Sprint(c.ID, b.ID, false),
		"scope_id=sesn_other":       fmt.Sprint(nil, nil, false),
	} {
		if page := r.ok("GET", "/v1/files?"+query, ""); fmt.Sprint(page["first_id"], page["last_id"], page["has_more"]) != want {
			t.Errorf("%s: got %v, want %s", query, page, want)
		}
	}
	wantStatus(t, r.do(r.Key, "GET", "/v1/files?ids[]=a&limit=1", ""), 400, "ids")

	half := strings.Repeat("x", 600<<10)
	large := r.uploadFile("large", half)
	_, err = files.Upload(ctx, anthropic.BetaFileUploadParams{File: namedFile("large", half)})
	wantAPIError(t, err, 413, "delete some")
	stranger := r.Client(r.key("other", "member")).Beta.Files
	_, err = stranger.Upload(ctx, anthropic.BetaFileUploadParams{File: namedFile("large", half)})
	must(t, err)
	_, err = stranger.Delete(ctx, large.ID, anthropic.BetaFileDeleteParams{})
	wantAPIError(t, err, 404, "no file")
	_, err = files.Delete(ctx, large.ID, anthropic.BetaFileDeleteParams{})
	must(t, err)
	_, err = files.GetMetadata(ctx, large.ID, anthropic.BetaFileGetMetadataParams{})
	wantAPIError(t, err, 404, "no file")
	expiring, err := files.Upload(ctx, anthropic.BetaFileUploadParams{File: namedFile("large", half), ExpiresInSeconds: anthropic.Int(3600)})
	if must(t, err); expiring.ExpiresAt.Sub(expiring.CreatedAt).Hours() != 1 {
		t.Errorf("got %s", expiring.RawJSON())
	}

	part := func(name string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n1\r\n"
	}
	for body, want := range map[string]string{
		part("file"):                                        "cannot be read",
		part("file") + "--b\r\nContent-Disp":                "cannot be read",
		part("file") + part("purpose") + "--b--":            "purpose",
		part("file") + part("file") + "--b--":               "only once",
		part("expires_in_seconds") + "--b--":                "file: is required",
		part("file") + part("expires_in_seconds") + "--b--": "expires_in_seconds",
	} {
		wantStatus(t, r.do(r.Key, "POST", "/v1/files", body, "Content-Type", "multipart/form-data; boundary=b"), 400, want)
	}
	wantStatus(t, r.do(r.Key, "POST", "/v1/files", "{}"), 400, "multipart")
	r.wantBlobs(5)
}

const greetSkill = "---\nname: greet\ndescription: Says hello.\n---\n"

func TestSkillsHaveVersions(t *testing.T) {
	r := serve(t, servertest.Options{})
	ctx, skills := t.Context(), r.client.Beta.Skills
	skill, err := skills.New(ctx, anthropic.BetaSkillNewParams{
		Files: []io.Reader{namedFile("dir/SKILL.md", greetSkill), namedFile("dir/scripts/run", "echo")}, DisplayName: anthropic.String("Greeter"),
	})
	must(t, err)
	packed := r.downloaded(skills.Versions.Download(ctx, "latest", anthropic.BetaSkillVersionDownloadParams{SkillID: skill.ID})) //nolint:bodyclose // it does
	archive, err := zip.NewReader(bytes.NewReader([]byte(packed)), int64(len(packed)))
	must(t, err)
	got := skill.DisplayName + " " + string(skill.Source.Type)
	for _, file := range archive.File {
		got += fmt.Sprint(" ", file.Name, " ", file.Mode())
	}
	if got != "Greeter custom greet/SKILL.md -rw-r--r-- greet/scripts/run -rwxr-xr-x" {
		t.Errorf("got %s", got)
	}

	add := func(files ...io.Reader) (*anthropic.BetaSkillVersion, error) {
		return skills.Versions.New(ctx, skill.ID, anthropic.BetaSkillVersionNewParams{Files: files})
	}
	second, err := add(namedFile("greet.zip", packed))
	must(t, err)
	_, err = add(namedFile("SKILL.md", strings.Replace(greetSkill, "greet", "other", 1)))
	wantAPIError(t, err, 400, "cannot change")
	_, err = add(namedFile("dir/SKILL.md", greetSkill), namedFile("dir/../../up", ""))
	wantAPIError(t, err, 400, "relative path")
	_, err = add(namedFile("greet.zip", packed), namedFile("dir/more", ""))
	wantAPIError(t, err, 400, "one zip archive")
	latest, err := skills.Versions.Get(ctx, "latest", anthropic.BetaSkillVersionGetParams{SkillID: skill.ID})
	must(t, err)
	versions, err := skills.Versions.List(ctx, skill.ID, anthropic.BetaSkillVersionListParams{})
	if must(t, err); latest.ID != second.ID || latest.Description != "Says hello." || len(versions.Data) != 2 {
		t.Errorf("got %s and %v", latest.RawJSON(), versions.Data)
	}
	for source, want := range map[string]int{"custom": 1, "anthropic": 0} {
		page, err := skills.List(ctx, anthropic.BetaSkillListParams{Source: anthropic.String(source)})
		if must(t, err); len(page.Data) != want {
			t.Errorf("%s: got %v", source, page.Data)
		}
	}

	_, err = skills.Versions.Delete(ctx, second.ID, anthropic.BetaSkillVersionDeleteParams{SkillID: skill.ID})
	must(t, err)
	_, err = skills.Versions.Delete(ctx, skill.LatestVersionID, anthropic.BetaSkillVersionDeleteParams{SkillID: skill.ID})
	wantAPIError(t, err, 400, "delete the skill")
	now, err := skills.Get(ctx, skill.ID, anthropic.BetaSkillGetParams{})
	if must(t, err); now.LatestVersionID != skill.LatestVersionID {
		t.Errorf("got %s", now.RawJSON())
	}
	r.wantBlobs(1)
	_, err = skills.Delete(ctx, skill.ID, anthropic.BetaSkillDeleteParams{})
	must(t, err)
	wantStatus(t, r.do(r.Key, "GET", "/v1/skills/"+skill.ID+"/versions", ""), 404, "no skill")
	r.wantBlobs(0)
}
