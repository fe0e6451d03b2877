package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// With an image as the root, the host's system directories and toolchains are left
// out, and so are the variables that describe them.

// Image returns the name of the image that is the root, or "" if the host's system is.
func (v *View) Image() string { return v.image }

// inImage reports whether a resolved path is the image's own inside.
func (v *View) inImage(path string) bool {
	_, _, mounted := v.mounts.Nearest(path)
	return v.image != "" && !mounted && !reserved(path)
}

// provideEtc puts a file over the image's, or over the host's.
func (b *builder) provideEtc(path string, data []byte) {
	if b.inImage(path) {
		b.mounts[path] = plan.Mount{Kind: plan.File, Path: path, Data: data}
		return
	}
	b.replace(path, data)
}

// showsEtc reports whether any of the host's /etc is there inside.
func (b *builder) showsEtc() bool {
	etc, err := b.paths.Resolve("/etc")
	return b.image == "" || err != nil || slices.ContainsFunc(b.orderedMounts(), func(m plan.Mount) bool {
		return m.Kind == plan.Bind && hostpath.Overlap(m.Source, etc.Path)
	})
}

// noteRulesOnImage keeps a rule about the host's files from being taken to hold for the image.
func (b *builder) noteRulesOnImage() error {
	for _, r := range slices.Concat(b.hide, b.readonly) {
		if found, err := b.paths.Resolve(r.Path); err == nil && b.inImage(found.Path) && !b.Private.holds(found.Path) {
			b.Notify(fmt.Sprintf("the rule on %s (%s) holds for the host's files, and not for those of the image %s\n"+
				"to keep a file of the image from the sandbox, build an image without it",
				text.Escape(r.Path), text.Escape(r.Origin.String()), text.Escape(b.image)))
		}
	}
	return nil
}

// fitToImage takes the host's system out of the default environment.
func (b *builder) fitToImage(env map[string]string) {
	// Images seldom have any other locale, and programs complain of a missing one.
	locale := strings.ToLower(env["LC_ALL"] + env["LC_CTYPE"] + env["LANG"])
	maps.DeleteFunc(env, func(name, _ string) bool {
		return strings.HasPrefix(name, "LC_") || slices.Contains([]string{"PATH", "SHELL", "EDITOR", "LANG", "LANGUAGE"}, name)
	})
	if strings.Contains(locale, "utf") {
		env["LANG"] = "C.UTF-8"
	}
	if b.Policy.Isolation.AsRoot() {
		env["USER"], env["LOGNAME"] = "root", "root"
	}
}

// Beneath returns what lies beneath the view's own variables, given the image's.
func (v *View) Beneath(imageEnv []string) []string {
	if v.image == "" {
		return nil
	}
	return append([]string{"PATH=" + defaultPath, "SHELL=/bin/sh"}, imageEnv...)
}
