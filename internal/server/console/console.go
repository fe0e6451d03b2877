// Package console serves the pages of the console. README.md says how they are made.
package console

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

// Path is where the console is.
const Path = "/console"

// policy lets a page load only the server's own files, and turn no text into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed dist
var dist embed.FS

// mediaTypes does not depend on the machine's own table.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

type file struct {
	plain, packed  []byte
	mediaType, tag string
}

// files are packed at the first visit, so that a server that has none does not pay for it.
var files = sync.OnceValue(func() map[string]file {
	all := map[string]file{}
	entries, _ := fs.ReadDir(dist, "dist") // nothing here can fail: all is in memory
	for _, entry := range entries {
		plain, _ := dist.ReadFile("dist/" + entry.Name())
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(plain)
		_ = packer.Close()
		all[entry.Name()] = file{plain, packed.Bytes(), mediaTypes[path.Ext(entry.Name())], fmt.Sprintf(`W/"%.12x"`, sha256.Sum256(plain))}
	}
	return all
})

// Serve answers a GET under Path: with a file of that name, or else with the page, which reads the address itself.
func Serve(out http.ResponseWriter, in *http.Request) {
	header := out.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Dns-Prefetch-Control", "off")
	if in.URL.Path == framePath {
		serveFrame(out)
		return
	}
	if _, built := files()["console.js"]; !built {
		http.Error(out, "This paddockd was built without its console. Run make console, and build it again.", http.StatusNotFound)
		return
	}
	f, found := files()[strings.TrimPrefix(in.URL.Path, Path+"/")]
	if !found {
		f = files()["index.html"]
	}
	header.Set("Content-Type", f.mediaType)
	header.Set("Cache-Control", "no-cache")
	header.Set("Etag", f.tag)
	header.Set("Vary", "Accept-Encoding")
	content := f.plain
	if strings.Contains(in.Header.Get("Accept-Encoding"), "gzip") && in.Header.Get("Range") == "" {
		header.Set("Content-Encoding", "gzip")
		content = f.packed
	}
	http.ServeContent(out, in, "", time.Time{}, bytes.NewReader(content))
}
