package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// archive opens the file that follows "file:", and returns its key in the cache.
func (r Request) archive(written string) (file *os.File, key string, from source, err error) {
	name, digest := written, ""
	if at := strings.LastIndex(written, "@sha256:"); at >= 0 {
		if name, digest = written[:at], written[at+1:]; !isDigest(digest) {
			return nil, "", from, errors.New("its digest is not 64 hexadecimal digits\nuse what sha256sum prints for the file")
		}
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = filepath.Join(state.Getenv(r.Host.Environ)("HOME"), rest)
	} else if !filepath.IsAbs(name) {
		name = filepath.Join(r.Workspace, name)
	}
	name = filepath.Clean(name)
	if digest == "" && r.Host.Writable(name) {
		return nil, "", from, fmt.Errorf("a sandbox can write %s, and would so choose the next one's root\n"+
			"keep it outside the workspace, or pin it with what sha256sum prints: file:PATH@sha256:DIGEST", text.Escape(name))
	}
	var stat unix.Stat_t
	if file, err = os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		if err = unix.Fstat(int(file.Fd()), &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
			err = errors.New("it is not a regular file")
		}
	}
	if err != nil {
		_ = file.Close()
		return nil, "", from, fmt.Errorf("%s\nname a tar of a root, or what docker save or podman save writes", text.Escape(err.Error()))
	}
	if from.stamp = digest; digest == "" {
		from.stamp = fmt.Sprint(stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	}
	from.open = func(dir string) (*contents, error) {
		staged := filepath.Join(dir, "archive")
		defer r.follow("reading "+text.Escape(name), staged)()
		return stage(interrupt.Reader(r.ctx, file), digest, staged)
	}
	return file, "file:" + name, from, nil
}

// stage works on a copy, so that what was checked is what gets used.
func stage(file io.Reader, digest, copyPath string) (*contents, error) {
	staged, err := os.Create(copyPath)
	if err != nil {
		return nil, err
	}
	defer staged.Close()
	whole := sha256.New()
	_, sum, err := expand(staged, io.TeeReader(file, whole), mostBytes)
	if err != nil {
		return nil, err
	}
	if digest != "" && digestFrom(whole) != digest {
		return nil, errMismatch(digest)
	}
	found, err := readSaved(copyPath)
	if found != nil || err != nil {
		return found, err
	}
	// A plain root. No configuration, being JSON, can have the same digest.
	layer := func(int) (io.ReadCloser, error) { return os.Open(copyPath) }
	return &contents{id: digestOf([]byte("root " + sum)), sums: []string{sum}, layer: layer}, nil
}

// saved is a tar that is read in place. Its names never reach the host's file system.
type saved struct {
	path    string
	members map[string]member
}

type member struct {
	offset, size int64
	// link is another member's name. Engines save a repeated layer as one.
	link string
}

// readSaved returns nil for a tar that is not a saved image.
func readSaved(file string) (*contents, error) {
	s := saved{file, map[string]member{}}
	if isRoot, err := s.list(); isRoot || err != nil {
		return nil, err
	}
	// Where there are both, this one lists only the platform whose layers were saved.
	if _, ok := s.members["manifest.json"]; ok {
		return s.docker()
	}
	if _, ok := s.members["oci-layout"]; ok {
		return s.oci()
	}
	return nil, nil
}

func (s saved) list() (isRoot bool, err error) {
	file, err := os.Open(s.path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	entries := tar.NewReader(file)
	for count := 0; count < 32*mostLayers; count++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) && count > 0 {
			return false, nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return false, fmt.Errorf("it is not a whole tar archive (%w)\nname a tar of a root, or what docker save or podman save writes", err)
		}
		name := memberName(header.Name)
		if top, _, _ := strings.Cut(name, "/"); top == "bin" || top == "usr" || top == "etc" {
			return true, nil
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return false, err
		}
		switch {
		case len(name)+len(header.Linkname) > 1024:
		case header.Typeflag == tar.TypeReg:
			s.members[name] = member{offset: offset, size: header.Size}
		case header.Typeflag == tar.TypeSymlink:
			s.members[name] = member{link: path.Dir(name) + "/" + header.Linkname}
		case header.Typeflag == tar.TypeLink:
			s.members[name] = member{link: header.Linkname}
		}
	}
	return true, nil
}

func memberName(name string) string { return path.Clean("/" + name)[1:] }

func (s saved) open(name string) (io.ReadCloser, error) {
	m, ok := s.members[memberName(name)]
	if m.link != "" {
		m, ok = s.members[memberName(m.link)]
	}
	if !ok || m.link != "" {
		return nil, fmt.Errorf("its archive lacks %.100q\nsave it again", name)
	}
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, m.offset, m.size), file}, nil
}

func (s saved) document(name, digest string) ([]byte, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readDocument(file, digest)
}

func (s saved) image(configName, configDigest string, layers []string) (*contents, error) {
	config, err := s.document(configName, configDigest)
	if err != nil {
		return nil, err
	}
	found, err := parseConfig(config, len(layers))
	if err != nil {
		return nil, err
	}
	found.layer = func(i int) (io.ReadCloser, error) { return s.open(layers[i]) }
	return found, nil
}

func (s saved) docker() (*contents, error) {
	data, err := s.document("manifest.json", "")
	if err != nil {
		return nil, err
	}
	var images []struct {
		Config string
		Layers []string
	}
	if json.Unmarshal(data, &images) != nil || len(images) == 0 {
		return nil, errors.New("its manifest.json lists no image\nsave it again")
	}
	if len(images) > 1 {
		return nil, errSeveral
	}
	return s.image(images[0].Config, "", images[0].Layers)
}

func (s saved) oci() (*contents, error) {
	blob := func(d descriptor) string { return "blobs/sha256/" + hexOf(d.Digest) }
	index, err := s.document("index.json", "")
	if err != nil {
		return nil, err
	}
	m, err := resolve(index, func(d descriptor) ([]byte, error) { return s.document(blob(d), d.Digest) })
	if err != nil {
		return nil, err
	}
	var layers []string
	for _, layer := range m.Layers {
		layers = append(layers, blob(layer))
	}
	return s.image(blob(m.Config), m.Config.Digest, layers)
}
