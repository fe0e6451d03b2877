package conformance

import "testing"

func TestPlaywrightShowsBrowsers(t *testing.T) {
	w := newWorld(t, manyStarts)
	const (
		browser = "/chromium-1/chrome-linux/chrome"
		// This is how Playwright finds them.
		dir = `"${PLAYWRIGHT_BROWSERS_PATH:-${XDG_CACHE_HOME:-$HOME/.cache}/ms-playwright}"`
	)
	w.sh("true", "-p", "playwright").ok().silent()
	for _, place := range []string{"~/.cache/ms-playwright", w.root + "/browsers"} {
		script := "#!/bin/sh\necho " + w.path(place) + "\n"
		w.write(place+browser, script)
		if place[0] == '/' {
			w.setenv("PLAYWRIGHT_BROWSERS_PATH", place)
		}
		w.sh(dir + browser).omits(w.path(place) + "\n")
		w.sh(dir+browser+" && touch ~/.cache/beside", "-p", "playwright").ok().prints(w.path(place) + "\n")
		w.sh("echo changed > "+dir+browser, "-p", "playwright").fails()
		w.holds(place+browser, script)
	}
}
