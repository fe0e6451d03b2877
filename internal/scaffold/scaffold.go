// Package scaffold writes a project's first paddock.toml.
package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Policy returns a short, commented policy for the project in dir, and notes on
// what it could not make out.
func Policy(dir string) (toml string, notes []string) {
	var out strings.Builder
	out.WriteString("# Paddock's policy for this project. After a change, run: paddock trust\n\n")
	out.WriteString("# Package registries. paddock profiles lists the others.\n")
	if profiles := languages(dir); len(profiles) > 0 {
		fmt.Fprintf(&out, "extends = [\"%s\"]\n", strings.Join(profiles, `", "`))
	} else {
		out.WriteString("# extends = [\"node\", \"github\"]\n")
	}
	out.WriteString(`
[files]
# hide     = ["secrets"]  # neither read nor written
# readonly = ["deploy"]

[network]
# allow = ["api.example.com:443"]
`)
	file, ports, notes := composePorts(dir)
	if len(ports) > 0 {
		// The file is trusted at once, and a checkout must not choose which of the
		// host's services it reaches.
		fmt.Fprintf(&out, "\n# %s publishes these on the host. Uncomment those that commands need.\nhost_ports = [\n", file)
		for _, port := range ports {
			fmt.Fprintf(&out, "  # %d, # %s\n", port.number, text.Escape(port.service))
		}
		out.WriteString("]\n")
		notes = append(notes, file+" publishes ports, which are proposed under host_ports\nuncomment those that commands need, and run paddock trust")
	}
	return out.String(), notes
}

func languages(dir string) (profiles []string) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	for _, language := range []struct{ profile, files string }{
		{"node", "package.json"},
		{"python", "pyproject.toml requirements.txt setup.py setup.cfg Pipfile"},
		{"go", "go.mod go.work"},
		{"rust", "Cargo.toml"},
		{"java", "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts"},
	} {
		if slices.ContainsFunc(strings.Fields(language.files), exists) {
			profiles = append(profiles, language.profile)
		}
	}
	return profiles
}

// composePorts reads the file that docker compose would.
func composePorts(dir string) (file string, ports []port, notes []string) {
	for _, name := range []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"} {
		data, err := gitrepo.ReadFile(filepath.Join(dir, name), policy.MaxFileSize)
		if os.IsNotExist(err) {
			continue
		}
		if err == nil {
			data, err = text.Normalize(data)
		}
		if err == nil && bytes.Contains(data, []byte("\n\t")) {
			err = errors.New("it is indented with tabs, which YAML does not allow")
		}
		if err != nil {
			return name, nil, []string{fmt.Sprintf("cannot read %s: %s\nadd its ports to host_ports yourself", name, text.Escape(err.Error()))}
		}
		ports, unread := scanCompose(string(data))
		for _, service := range unread {
			notes = append(notes, fmt.Sprintf("%s: cannot tell every host port of %s\nadd what is missing to host_ports yourself", name, text.Escape(service)))
		}
		return name, ports, notes
	}
	return "", nil, nil
}
