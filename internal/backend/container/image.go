package container

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// image is what the engine knows of one.
type image struct {
	ID     string
	Config struct {
		Env     []string
		Volumes map[string]struct{}
	}
}

func (e *engine) inspect(name string) (image, error) {
	var found image
	out, err := e.output(nil, "image", "inspect", "--format", `{"ID":{{json .ID}},"Config":{{json .Config}}}`, name)
	if err == nil {
		err = json.Unmarshal(out, &found)
	}
	return found, err
}

// imageEnv returns the image's own variables. The guest has them mixed with the
// engine's, which may come from the host. So the engine is asked, once for each mix.
func (b Backend) imageEnv(e *engine, mixed []string) ([]string, error) {
	memo := memoPath(b.Dirs, append(slices.Sorted(slices.Values(mixed)), e.program, b.Image)...)
	var env []string
	if data, err := os.ReadFile(memo); err == nil && json.Unmarshal(data, &env) == nil {
		return env, nil
	}
	found, err := e.inspect(b.Image)
	if err != nil {
		return nil, fmt.Errorf("%s cannot describe the image %s: %w\nrun again", e.kind, text.Escape(b.Image), err)
	}
	data, err := json.Marshal(found.Config.Env)
	remember(memo, data)
	return found.Config.Env, err
}

// fetch gets an image that the engine lacks.
func (b Backend) fetch(e *engine, failed *notRun) error {
	pull := b.Policy.Isolation.Container.Pull
	switch {
	case !b.Features().Image:
		return e.importEmpty(failed.links)
	case b.Image == policy.DefaultImage:
		return fmt.Errorf("%s does not have the default image %s\n"+
			"build it from image/Dockerfile in Paddock's source: %[1]s build -t %[2]s image\n"+
			"or name another with --image; --image host shows this machine's own programs", e.kind, policy.DefaultImage)
	case pull.Value == "never":
		return fmt.Errorf("%s does not have the image %s, and container.pull is \"never\" (%s)\nget it with: %[1]s pull %[4]s",
			e.kind, text.Escape(b.Image), pull.Origin, text.Shell(b.Image))
	}
	return b.pull(e)
}

// pull passes on the engine's own account of its progress.
func (b Backend) pull(e *engine) error {
	b.Progress(fmt.Sprintf("pulling %s with %s", text.Escape(b.Image), e.kind))
	cmd := e.runner.Command(b.Context(), e.program, "pull", b.Image)
	cmd.SysProcAttr = nil // so that Ctrl-C ends it too
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	last := ""
	if err == nil {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if line := gist(lines.Text()); line != "" {
				last = line
				b.Progress(line)
			}
		}
		_ = output.Close() // after a line that was too long
		err = cmd.Wait()
	}
	if err == nil || b.Context().Err() != nil {
		return err
	}
	if err := e.ping(); err != nil {
		return err
	}
	return fmt.Errorf("%s cannot pull the image %s (%w): %s\ncheck its name, and log in with %[1]s login if it is private", e.kind, text.Escape(b.Image), err, last)
}

// emptyImage names the image beneath the host's own system. It holds only the links
// at the top of the root, such as /bin, which no mount can make.
func emptyImage(links map[string]string) string {
	var parts []string
	for _, path := range slices.Sorted(maps.Keys(links)) {
		parts = append(parts, path, links[path])
	}
	return "localhost/paddock-host:v1-" + digest(parts...)
}

func (e *engine) importEmpty(links map[string]string) error {
	headers := []*tar.Header{{Typeflag: tar.TypeDir, Name: "run/", Mode: 0o755}}
	if links["/run"] != "" {
		headers = nil
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		headers = append(headers, &tar.Header{Typeflag: tar.TypeSymlink, Name: strings.TrimPrefix(path, "/"), Linkname: links[path], Mode: 0o777})
	}
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, header := range headers {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	err := archive.Close()
	if err == nil {
		_, err = e.output(data.Bytes(), "import", "-", emptyImage(links))
	}
	if err != nil {
		return fmt.Errorf("%s cannot import an empty image: %w\ncheck the engine's storage, and run paddock doctor", e.kind, err)
	}
	return nil
}
