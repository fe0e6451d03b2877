package image

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/text"
)

// engine looks for the image in Docker and Podman. Neither is asked to pull.
func (r Request) engine() (source, bool) {
	engines := []string{"docker", "podman"}
	if r.Engine != "" && r.Engine != "auto" {
		engines = []string{r.Engine}
	}
	for _, engine := range engines {
		ctx, cancel := context.WithTimeout(r.ctx, 20*time.Second)
		out, err := r.Host.Output(ctx, []string{engine, "image", "inspect", "--format", "{{.Id}}", "--", r.Name}, nil)
		cancel()
		id := hexOf(strings.TrimSpace(string(out)))
		if err == nil && isDigest("sha256:"+id) {
			return source{stamp: id, open: func(dir string) (*contents, error) { return r.save(engine, id, dir) }}, true
		}
	}
	return source{}, false
}

func (r Request) save(engine, id, dir string) (*contents, error) {
	r.Progress("copying " + text.Escape(r.Name) + " from " + engine)
	path := filepath.Join(dir, "saved")
	if _, err := r.Host.Output(r.ctx, []string{engine, "save", "--output", path, id}, nil); err != nil {
		said := err.Error()
		if failed, ok := errors.AsType[*hostcmd.Error](err); ok && failed.Stderr != "" {
			said = strings.TrimSpace(failed.Stderr)
		}
		return nil, fmt.Errorf("%s save failed: %.500s\nsave it yourself, and write image = \"file:PATH\"", engine, text.Escape(said))
	}
	found, err := readSaved(path)
	if found == nil && err == nil {
		err = fmt.Errorf("%s save wrote no image", engine)
	}
	return found, err
}
