package image

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// Bounds on an image.
const (
	mostDocument = 4 << 20
	mostLayers   = 256
	mostNesting  = 4
	// mostBytes holds for all layers together, packed and unpacked.
	mostBytes = 64 << 30
)

type platform struct{ OS, Architecture, Variant string }

type descriptor struct {
	Digest   string
	Size     int64
	Platform *platform
}

// manifest is an image's manifest or an index of them, OCI's or Docker's.
type manifest struct {
	Config    descriptor
	Layers    []descriptor
	Manifests []descriptor
}

// contents is an image whose layers have not been read yet.
type contents struct {
	id  string
	env []string
	// sums are the digests of the layers' tars.
	sums []string
	// prepare, if set, comes before layer, and may keep files in dir for a later attempt.
	prepare func(dir string) error
	layer   func(i int) (io.ReadCloser, error)
}

// resolve follows indexes to this machine's manifest.
func resolve(data []byte, child func(descriptor) ([]byte, error)) (manifest, error) {
	for range mostNesting {
		var m manifest
		if err := json.Unmarshal(data, &m); err != nil {
			return m, fmt.Errorf("its manifest is malformed: %w", err)
		}
		if len(m.Manifests) == 0 {
			return m, m.check()
		}
		chosen, err := choose(m.Manifests)
		if err != nil {
			return m, err
		}
		if data, err = child(chosen); err != nil {
			return m, err
		}
	}
	return manifest{}, errors.New("its indexes are nested too deeply")
}

func (m manifest) check() error {
	if m.Config.Digest == "" {
		return errors.New("its manifest is not that of an OCI or Docker image\npush it again with a current tool, or use another image")
	}
	var total int64
	for _, blob := range append([]descriptor{m.Config}, m.Layers...) {
		if !isDigest(blob.Digest) {
			return fmt.Errorf("its manifest has %.80q for a SHA-256 digest", blob.Digest)
		}
		if total += blob.Size; blob.Size < 0 || blob.Size > mostBytes || total > mostBytes {
			return errTooLarge()
		}
	}
	return nil
}

func errTooLarge() error {
	return fmt.Errorf("it is larger than %d GiB\nuse a smaller image", mostBytes>>30)
}

func (p platform) runsHere() bool { return p.OS == "linux" && p.Architecture == runtime.GOARCH }

func errPlatform(offered ...string) error {
	return fmt.Errorf("it is for %.200s, and this machine needs linux/%s\nuse an image for that",
		text.Escape(strings.Join(offered, ", ")), runtime.GOARCH)
}

func choose(listed []descriptor) (descriptor, error) {
	var fitting []descriptor
	var others []string
	for _, d := range listed {
		if d.Platform == nil || d.Platform.runsHere() {
			fitting = append(fitting, d)
		} else if d.Platform.OS != "unknown" { // that is an attestation
			others = append(others, d.Platform.OS+"/"+d.Platform.Architecture)
		}
	}
	if len(fitting) == 0 {
		return descriptor{}, errPlatform(others...)
	}
	// A later variant needs instructions that the VM's processor may lack.
	best := slices.IndexFunc(fitting, func(d descriptor) bool {
		return d.Platform != nil && slices.Contains([]string{"", "v1", "v8"}, d.Platform.Variant)
	})
	chosen := fitting[max(best, 0)]
	if best < 0 && slices.ContainsFunc(fitting, func(d descriptor) bool { return d.Platform == nil && d.Digest != chosen.Digest }) {
		return descriptor{}, errSeveral
	}
	if !isDigest(chosen.Digest) {
		return descriptor{}, fmt.Errorf("its index has %.80q for a SHA-256 digest", chosen.Digest)
	}
	return chosen, nil
}

var errSeveral = errors.New("it holds several images\nsave only the one that you mean")

// parseConfig reads the configuration of an image with so many layers.
func parseConfig(data []byte, layers int) (*contents, error) {
	var config struct {
		platform
		Config struct{ Env []string }
		RootFS struct {
			Sums []string `json:"diff_ids"`
		}
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("its configuration is malformed: %w", err)
	}
	switch {
	case config.OS != "" && config.Architecture != "" && !config.runsHere():
		return nil, errPlatform(config.OS + "/" + config.Architecture)
	case len(config.RootFS.Sums) != layers:
		return nil, fmt.Errorf("it has %d layers, and its configuration lists %d", layers, len(config.RootFS.Sums))
	case layers > mostLayers:
		return nil, fmt.Errorf("it has more than %d layers", mostLayers)
	}
	env := slices.DeleteFunc(config.Config.Env, func(variable string) bool {
		return strings.IndexByte(variable, '=') < 1 || strings.Contains(variable, "\x00")
	})
	return &contents{id: digestOf(data), env: env, sums: config.RootFS.Sums}, nil
}

// readDocument reads a manifest or a configuration, and checks it unless digest is "".
func readDocument(from io.Reader, digest string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, mostDocument+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > mostDocument:
		return nil, fmt.Errorf("one of its descriptions is larger than %d MiB", mostDocument>>20)
	case digest != "" && digestOf(data) != digest:
		return nil, errMismatch(digest)
	}
	return data, nil
}

func errMismatch(digest string) error {
	return fmt.Errorf("a part of it does not match its digest, %.80s\nit is damaged or has been changed: get it from a source that you trust", text.Escape(digest))
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func digestFrom(h hash.Hash) string { return "sha256:" + hex.EncodeToString(h.Sum(nil)) }

func hexOf(digest string) string { return strings.TrimPrefix(digest, "sha256:") }
