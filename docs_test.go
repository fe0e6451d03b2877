package paddock_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readAll(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(source, pattern))
		must(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			texts[path] = string(data)
		}
	}
	return texts
}

func TestDocsNameOnlyPagesAndTestsThatExist(t *testing.T) {
	var tests strings.Builder
	for _, code := range readAll(t, "*_test.go", "cmd/*/*_test.go", "internal/*/*_test.go", "internal/server/*/*_test.go", "internal/backend/*/*_test.go", "internal/link/*/*_test.go") {
		tests.WriteString(code)
	}
	pages := readAll(t, "*.md", "docs/*.md")
	for path, page := range pages {
		for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(tests.String(), "func "+name[1]+"(") {
				t.Errorf("%s names %s, which does not exist", path, name[1])
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([\w/-]+\.md)`).FindAllStringSubmatch(page, -1) {
			if pages[filepath.Join(filepath.Dir(path), link[1])] == "" {
				t.Errorf("%s links to %s, which does not exist", path, link[1])
			}
		}
		if name := filepath.Base(path); filepath.Dir(path) != source && !strings.Contains(pages[filepath.Join(source, "README.md")], "docs/"+name) {
			t.Errorf("the README does not list %s", name)
		}
	}
}

// TestDocsNameOnlyPagesAndTestsThatExist checks that those tests exist.
func TestEverySecurityClaimNamesATest(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(source, "docs/security.md"))
	must(t, err)
	heading, proved := regexp.MustCompile(`\| Test \|$|^[|-]+$`), regexp.MustCompile("\\| `Test\\w+`(, `Test\\w+`)* \\|$")
	claims := 0
	for line := range strings.SplitSeq(string(page), "\n") {
		if !strings.HasPrefix(line, "|") || heading.MatchString(line) {
			continue
		}
		if claims++; !proved.MatchString(line) {
			t.Errorf("this row does not end with a list of tests: %s", line)
		}
	}
	if claims == 0 {
		t.Error("the page has no claims")
	}
}

func TestArchitectureMapsEveryPackage(t *testing.T) {
	mapped := mappedDirectories(t)
	for dir := range mapped {
		if _, err := os.Stat(filepath.Join(source, dir)); err != nil {
			t.Errorf("docs/architecture.md has a row for %s: %v", dir, err)
		}
	}
	// Unlike go list, a walk also finds the packages of other systems and build tags.
	must(t, fs.WalkDir(os.DirFS(source), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, dir := entry.Name(), filepath.Dir(path)
		if entry.IsDir() && path != "." && (name[0] == '.' || name == "testdata" || name == "node_modules" || name == "vendor") {
			return fs.SkipDir
		}
		if filepath.Ext(name) == ".go" && !mapped[dir] {
			t.Errorf("docs/architecture.md has no row for %s", dir)
			mapped[dir] = true
		}
		return nil
	}))
}

// mappedDirectories returns what the first column names, in the architecture's tables of packages and directories.
func mappedDirectories(t *testing.T) map[string]bool {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(source, "docs/architecture.md"))
	must(t, err)
	tables := regexp.MustCompile("(?m)^\\| (?:Directory|Package in `(.+?)`) \\|.*\n((?:\\|.*\n)+)")
	quoted := regexp.MustCompile("`(.+?)`")
	mapped := map[string]bool{}
	for _, table := range tables.FindAllStringSubmatch(string(page), -1) {
		for row := range strings.Lines(table[2]) {
			for _, name := range quoted.FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
				mapped[filepath.Join(table[1], name[1])] = true
			}
		}
	}
	return mapped
}

func TestContributingNamesOnlyFilesThatExist(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(source, "CONTRIBUTING.md"))
	must(t, err)
	paths := regexp.MustCompile("`((?:\\.ci|cmd|integrations|internal)/[\\w./-]+)").FindAllStringSubmatch(string(page), -1)
	if len(paths) == 0 {
		t.Error("the page names no files")
	}
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join(source, path[1])); err != nil {
			t.Errorf("CONTRIBUTING.md names %s: %v", path[1], err)
		}
	}
}
