package paddock_test

import (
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
	for _, code := range readAll(t, "internal/*/*_test.go", "internal/server/*/*_test.go", "internal/backend/*/*_test.go", "internal/link/*/*_test.go") {
		tests.WriteString(code)
	}
	pages := readAll(t, "README.md", "docs/*.md")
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
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(pages[filepath.Join(source, "README.md")], "docs/"+name) {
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
