package skills

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/paddock/paddock/internal/server/wire"
)

// The limits of one version.
const (
	MostBytes = 30 << 20
	MostFiles = 1000

	mostPath, mostDepth = 255, 16
	mostFrontMatter     = 16 << 10
	// mostIndex keeps an archive of very many entries from being read into memory.
	mostIndex = 2 << 20
)

// Scripts is the one directory of a skill whose files may be executed.
const Scripts = "scripts"

const manifest = "SKILL.md"

// About is what SKILL.md says of a skill.
type About struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
}

// rationed fails once too much has been read.
type rationed struct {
	io.ReaderAt
	left int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, errors.New("it has too many entries")
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// Pack checks an uploaded zip archive, and writes it anew: plain files, in one directory with the skill's name.
func Pack(out io.Writer, upload io.ReaderAt, size int64) (About, error) {
	source := &rationed{upload, mostIndex}
	archive, err := zip.NewReader(source, size)
	if err != nil {
		return About{}, wire.Invalid("files: the zip archive cannot be read: %v", err)
	}
	source.left = 4 * MostBytes
	files, top, err := listFiles(archive)
	if err != nil {
		return About{}, err
	}
	about, err := readAbout(files[manifest], top)
	if err != nil {
		return about, err
	}
	packed := zip.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: about.Name + "/" + name, Method: zip.Deflate}
		header.SetMode(modeOf(name) | 0o200)
		to, err := packed.CreateHeader(header)
		if err == nil {
			err = copyEntry(to, files[name])
		}
		if err != nil {
			return about, err
		}
	}
	return about, packed.Close()
}

func modeOf(name string) fs.FileMode {
	if strings.HasPrefix(name, Scripts+"/") {
		return 0o555
	}
	return 0o444
}

// listFiles returns the files by their paths beneath the top directory, which is "" if there is none.
func listFiles(archive *zip.Reader) (files map[string]*zip.File, top string, err error) {
	files = map[string]*zip.File{}
	var total uint64
	for _, file := range archive.File {
		name := strings.TrimPrefix(file.Name, "./")
		switch total += min(file.UncompressedSize64, MostBytes+1); {
		case file.Mode().IsDir() || strings.HasPrefix(name, "__MACOSX/"):
			continue
		case !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
			return nil, "", wire.Invalid("files: %.200q must be a relative path, with / between its parts and no ..", file.Name)
		case len(name) > mostPath || strings.Count(name, "/") > mostDepth:
			return nil, "", wire.Invalid("files: %.200q has more than %d bytes or %d directories", name, mostPath, mostDepth)
		case !file.Mode().IsRegular():
			return nil, "", wire.Invalid("files: %q is a link or a special file; a skill holds only plain files", name)
		case files[name] != nil:
			return nil, "", wire.Invalid("files: %q is there twice", name)
		case total > MostBytes || len(files) == MostFiles:
			return nil, "", wire.TooLarge("files: a skill may have at most %d files, and %d bytes when unpacked", MostFiles, MostBytes)
		}
		files[name] = file
	}
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if files[dir] != nil {
				return nil, "", wire.Invalid("files: %q is both a file and a directory", dir)
			}
		}
	}
	if files[manifest] != nil {
		return files, "", nil
	}
	beneath := map[string]*zip.File{}
	for name, file := range files {
		first, rest, _ := strings.Cut(name, "/")
		if top = cmp.Or(top, first); first == top && rest != "" {
			beneath[rest] = file
		}
	}
	if len(beneath) != len(files) || beneath[manifest] == nil {
		return nil, "", wire.Invalid("files: must all be in one top-level directory, with a %s at its root", manifest)
	}
	return beneath, top, nil
}

// copyEntry can trust an entry's stated size, because archive/zip fails at the first byte past it.
func copyEntry(to io.Writer, file *zip.File) error {
	from, err := file.Open()
	if err != nil {
		return wire.Invalid("files: %q cannot be unpacked: %v", file.Name, err)
	}
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return wire.Invalid("files: %q cannot be unpacked: %v", file.Name, err)
		}
	}
}

func readAbout(file *zip.File, top string) (about About, err error) {
	from, err := file.Open()
	if err != nil {
		return about, wire.Invalid("files: %s cannot be unpacked: %v", manifest, err)
	}
	defer from.Close()
	start, _ := io.ReadAll(io.LimitReader(from, mostFrontMatter)) // copyEntry tells of damage
	parts := regexp.MustCompile(`(?s)\A(?:\x{FEFF})?---[ \t]*\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|\z)`).FindSubmatch(start)
	if parts == nil || !utf8.Valid(parts[1]) {
		return about, wire.Invalid("files: %s must start with front matter in YAML, between two lines of ---, within %d bytes", manifest, mostFrontMatter)
	}
	if err := yaml.Unmarshal(bytes.TrimSpace(parts[1]), &about); err != nil {
		return about, wire.Invalid("files: the front matter of %s cannot be read: %.300s", manifest, err.Error())
	}
	about.Name, about.Description = cmp.Or(about.Name, top), strings.TrimSpace(about.Description)
	if len(about.Name) > 64 || !regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`).MatchString(about.Name) {
		return about, wire.Invalid("files: the name %.80q in %s must have 1 to 64 lower-case letters, digits and hyphens, such as my-skill", about.Name, manifest)
	}
	return about, wire.CheckLength("files: the description in "+manifest, about.Description, 1, 1024)
}

// Unpack writes what Pack has made into dir, which it makes.
func Unpack(packed, dir string) error {
	archive, err := zip.OpenReader(packed)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range archive.File {
		_, name, _ := strings.Cut(file.Name, "/")
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		to, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, modeOf(name))
		if err != nil {
			return err
		}
		if err := errors.Join(copyEntry(to, file), to.Close()); err != nil {
			return err
		}
	}
	return nil
}
