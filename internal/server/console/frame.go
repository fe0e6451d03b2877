package console

import (
	_ "embed" // for the frame's page
	"io"
	"net/http"
)

// framePath is the page that holds an MCP App.
const framePath = Path + "/app-frame"

// framePolicy is the app's too, whose own frame inherits it. The sandbox gives each an opaque origin. No source is on a
// network, and frame-src, which does not apply to srcdoc, keeps the app from taking its frame to any address.
const framePolicy = "sandbox allow-scripts allow-forms; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " +
	"img-src data: blob:; media-src data: blob:; font-src data:; frame-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

//go:embed frame.html
var framePage string

func serveFrame(out http.ResponseWriter) {
	header := out.Header()
	header.Set("Content-Security-Policy", framePolicy)
	// This covers what the policy above does not: WebRTC, and hints to connect or to look up a name.
	header.Set("Connection-Allowlist", "()")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Content-Type", mediaTypes[".html"])
	header.Set("Cache-Control", "no-cache")
	_, _ = io.WriteString(out, framePage) // a client that has gone needs no answer
}
