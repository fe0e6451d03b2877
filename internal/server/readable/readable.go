// Package readable turns a downloaded document into text.
//
// No parser of HTML or PDF bounds its time and memory on hostile input, so they run in a
// child process, which is this program again and limits itself before it reads anything.
package readable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// Command is the first argument of the child, for which a program must call Serve.
const Command = "read-document"

// wallTime is for a child that gets no processor. Its own limit is on the time that it uses.
const wallTime = time.Minute

// Document is what a server has sent.
type Document struct {
	URL, ContentType string
	Body             []byte
}

// IsPDF goes by the content, since servers often call one something else.
func (d Document) IsPDF() bool { return bytes.HasPrefix(d.Body, []byte("%PDF-")) }

// Text returns a document as UTF-8: Markdown for HTML, and the text of a PDF. The error is safe to show to a tenant.
func Text(ctx context.Context, d Document, log *slog.Logger) (string, error) {
	kind, _, _ := mime.ParseMediaType(d.ContentType) // without a type, it is guessed
	guess, _, _ := strings.Cut(http.DetectContentType(d.Body), ";")
	if kind == "" {
		kind = guess
	}
	switch {
	case d.IsPDF():
		return inChild(ctx, log, d.Body, pdfKind)
	case kind == "text/html" || kind == "application/xhtml+xml":
		return inChild(ctx, log, []byte(d.decoded()), htmlKind, d.URL)
	case strings.HasPrefix(kind, "text/") || strings.HasPrefix(guess, "text/"):
		return d.decoded(), nil
	}
	return "", fmt.Errorf("it is %.80s, and only HTML, PDF and text can be read", kind)
}

// decoded goes by a byte order mark, the header, or a meta element, and failing those takes UTF-8 if that fits.
func (d Document) decoded() string {
	encoding, name, certain := charset.DetermineEncoding(d.Body, d.ContentType)
	body := d.Body
	if certain || name != "windows-1252" || !isUTF8(body) { // that is the guess for a first KiB of ASCII
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return strings.ToValidUTF8(strings.TrimPrefix(string(body), "\uFEFF"), "\uFFFD")
}

// isUTF8 allows for a last character that a long download has lost a part of.
func isUTF8(body []byte) bool {
	for end := len(body); end > len(body)-utf8.UTFMax; end-- {
		if utf8.Valid(body[:end]) {
			return true
		} else if len(body) < mostText {
			break
		}
	}
	return false
}

func inChild(ctx context.Context, log *slog.Logger, input []byte, args ...string) (string, error) {
	bounded, cancel := context.WithTimeout(ctx, wallTime)
	defer cancel()
	self := "/proc/self/exe" // it is there after an upgrade too
	if runtime.GOOS != "linux" {
		self, _ = os.Executable() // without it the start fails
	}
	child := exec.CommandContext(bounded, self, append([]string{Command}, args...)...)
	child.Args[0], child.Dir, child.Stdin = os.Args[0], "/", bytes.NewReader(input)
	child.Env = []string{"GOMAXPROCS=2", "GOTRACEBACK=none", "MALLOC_ARENA_MAX=1"} // with cgo, each thread would reserve 64 MiB
	text, err := child.Output()
	exit, ended := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return strings.ToValidUTF8(string(text), "\uFFFD"), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case ended && exit.ExitCode() == statusUnreadable:
		return "", fmt.Errorf("%.300s", text)
	case ended && !exit.Exited():
		return "", fmt.Errorf("it takes more than %d s to read", mostSeconds)
	case ended && exit.ExitCode() != statusBroken:
		return "", fmt.Errorf("it takes more than %d MiB of memory to read", mostMemory>>20)
	case ended:
		err = fmt.Errorf("%w: %.300s", err, exit.Stderr)
	}
	log.Error("cannot start the process that reads documents", "error", err)
	return "", errors.New("the server has failed; its log has the cause")
}
