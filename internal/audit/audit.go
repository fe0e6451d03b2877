// Package audit records what a sandbox did, as one JSON line for each decision,
// command and use of a secret.
package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text"
)

// Version is the format of a line.
const Version = 1

const (
	currentName = "audit.jsonl"
	olderName   = "audit.1.jsonl"
	// firstName keeps the log's beginning, so that no flood can push it out.
	firstName = "audit.0.jsonl"

	maxFileSize = 4 << 20
	maxText     = 512
	maxArgs     = 32
)

// The kinds of event.
const (
	Start    = "start"    // the sandbox started in Target
	End      = "end"      // the sandbox ended
	Command  = "command"  // a command started
	Exit     = "exit"     // a command ended
	Network  = "network"  // a connection was judged
	Request  = "request"  // an HTTP request was judged
	Secret   = "secret"   // a secret was put into a request, or withheld from one
	Approval = "approval" // a question was settled
	Change   = "change"   // the policy was changed with paddock set
	Notice   = "notice"   // the user was told something, such as a quarantine
	Limit    = "limit"    // the limit that Rule names was reached
	Gap      = "gap"      // earlier lines were dropped to bound the log
)

// The results of a decision.
const (
	Allowed = "allowed"
	Denied  = "denied"
	Failed  = "failed" // allowed, but it did not work
	// Deferred is a question that the approvals command has left to a person.
	Deferred = "deferred"
	// Withheld is a request that went out with a placeholder in place of a secret.
	Withheld = "withheld"
)

// Event is one line.
type Event struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Result  string    `json:"result,omitempty"`
	Target  string    `json:"target,omitempty"`
	Address string    `json:"address,omitempty"`
	Method  string    `json:"method,omitempty"`
	// Path has no query, which may hold credentials.
	Path string `json:"path,omitempty"`
	// Secret is the secret's name, never its value.
	Secret string   `json:"secret,omitempty"`
	Args   []string `json:"args,omitempty"`
	Status *int     `json:"status,omitempty"`
	// Rule is the rule that decided, and Origin where it was set.
	Rule   string `json:"rule,omitempty"`
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// IsFile reports whether a name in a sandbox's directory is one of its log's.
func IsFile(name string) bool { return name == currentName || name == olderName || name == firstName }

// Log is a sandbox's audit log, open for writing.
type Log struct {
	dir string
	// redact takes real secrets out of a text.
	redact func(string) string
	// failed is told of the first line that is lost.
	failed func(error)
	limit  int64

	mu   sync.Mutex
	file *os.File
	size int64
	lost bool
}

// Open continues the log in a sandbox's directory, which the caller owns.
func Open(dir string, redact func(string) string, failed func(error)) (*Log, error) {
	l := &Log{dir: dir, redact: redact, failed: failed, limit: maxFileSize}
	if err := l.open(); err != nil {
		return nil, writeError(err)
	}
	return l, nil
}

func writeError(err error) error {
	return fmt.Errorf("cannot write the audit log: %w\nmake room there, and run it again", err)
}

func (l *Log) open() error {
	file, err := os.OpenFile(filepath.Join(l.dir, currentName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return err
	}
	l.file, l.size = file, info.Size()
	// A crash may have cut the last line short. It must not take the next along.
	last := []byte{'\n'}
	if _, _ = file.ReadAt(last, l.size-1); last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

// Write adds an event. It may be called from any goroutine, also after Close.
func (l *Log) Write(e Event) {
	line := l.encode(e)
	l.mu.Lock()
	if l.file == nil {
		l.mu.Unlock()
		return
	}
	var err error
	if l.size+int64(len(line)) > l.limit {
		err = l.rotate()
	}
	if err == nil {
		err = l.append(line)
	}
	first := err != nil && !l.lost
	l.lost = l.lost || first
	l.mu.Unlock()
	if first {
		l.failed(writeError(err))
	}
}

func (l *Log) append(line []byte) error {
	n, err := l.file.Write(line)
	l.size += int64(n)
	return err
}

func (l *Log) rotate() error {
	to, dropped := filepath.Join(l.dir, firstName), false
	if _, err := os.Stat(to); err == nil {
		to = filepath.Join(l.dir, olderName)
		_, err = os.Stat(to)
		dropped = err == nil
	}
	if err := os.Rename(filepath.Join(l.dir, currentName), to); err != nil {
		return err
	}
	previous := l.file
	if err := l.open(); err != nil {
		return err
	}
	_ = previous.Close()
	if dropped {
		return l.append(l.encode(Event{Kind: Gap, Reason: "earlier lines were dropped to bound the log's size"}))
	}
	return nil
}

// Close ends the log.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close() // each line has been written by itself
	l.file = nil
}

func (l *Log) encode(e Event) []byte {
	e.Version, e.Time = Version, time.Now().UTC()
	args := make([]string, min(len(e.Args), maxArgs))
	for i := range args {
		args[i] = l.clean(e.Args[i])
	}
	if more := len(e.Args) - maxArgs; more > 0 {
		args = append(args, fmt.Sprintf("… and %d more", more))
	}
	e.Args = args
	for _, field := range []*string{&e.Target, &e.Address, &e.Method, &e.Path, &e.Secret, &e.Rule, &e.Origin, &e.Reason} {
		*field = l.clean(*field)
	}
	line, _ := json.Marshal(e) // it has no field that can fail
	return append(line, '\n')
}

// clean redacts before it shortens, so that half a secret cannot remain. It also
// escapes, so that the file itself is safe to print.
func (l *Log) clean(s string) string {
	if s == "" {
		return ""
	}
	s = l.redact(s)
	long := len(s) > maxText
	s = text.Escape(s[:min(len(s), maxText+utf8.UTFMax)])
	if long || len(s) > maxText {
		return strings.ToValidUTF8(s[:min(len(s), maxText)], "") + "…"
	}
	return s
}
