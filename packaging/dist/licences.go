package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_][\w.-]+|\.md|\.txt)?$`)

func (g goCompiler) addLicences(licences map[string]string, b binary) error {
	list, err := g.run(b, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/"+b.program)
	if err != nil {
		return err
	}
	root, err := g.run(b, "env", "GOROOT")
	if err != nil {
		return err
	}
	// Distributions move the LICENSE at Go's top elsewhere. This one has the same text.
	dirs := map[string]string{"Go": filepath.Join(root, "src/vendor/golang.org/x/net")}
	for line := range strings.SplitSeq(list, "\n") {
		if module, dir, ok := strings.Cut(line, " "); ok {
			dirs[module] = dir
		}
	}
	for module, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !licenceFile.MatchString(e.Name()) })
		if len(entries) == 0 {
			return fmt.Errorf("%s has no licence in %s, so it cannot be handed on", module, dir)
		}
		for _, entry := range entries {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			licences[module+": "+entry.Name()] = string(text)
		}
	}
	return nil
}

func joinLicences(licences map[string]string) []byte {
	out := []byte("The programs in this archive hold code under the terms below.\n")
	for _, title := range slices.Sorted(maps.Keys(licences)) {
		out = fmt.Appendf(out, "\n==== %s\n\n%s\n", title, strings.TrimSpace(licences[title]))
	}
	return out
}
