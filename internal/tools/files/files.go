// Package files is the agent's file tools. It runs inside the sandbox as an ordinary
// command, one process for each call, so the kernel decides what it can reach.
package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	defaultChars = 30_000
	mostChars    = 1_000_000
	mostRequest  = 128 << 20
)

// Request is one call.
type Request struct {
	Tool string
	Args json.RawMessage
	// MaxChars bounds the text, unless the arguments hold max_output_chars.
	MaxChars int
	// Hidden lists the absolute paths that the policy hides or masks. Mounts keep
	// them secret. The list only keeps a mask from passing for an empty file.
	Hidden []string
	// Guarded lists the absolute paths that do not exist, and would be quarantined if made.
	Guarded []string
}

// Reply is its outcome.
type Reply struct {
	State spec.State
	Text  string
	Image *spec.Image
	Data  []byte
	// CutChars counts what was cut from the lines shown. NextOffset is the offset of
	// the next page, if there is one.
	CutChars, NextOffset int64
	Refused              *Refusal
}

// Refusal is a path that could not be reached, perhaps because of the policy.
type Refusal struct {
	// Path is absolute, with links resolved as far as they can be.
	Path    string
	Write   bool
	Missing bool
}

// Main reads one Request and writes one Reply, both as JSON. The working
// directory is the workspace.
func Main(in io.Reader, out io.Writer) error {
	var request Request
	if err := json.NewDecoder(io.LimitReader(in, mostRequest)).Decode(&request); err != nil {
		return fmt.Errorf("cannot read the call: %w\nsend one JSON request of at most %d MiB", err, mostRequest>>20)
	}
	workspace, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot find the workspace: %w\nrestart the sandbox", err)
	}
	return json.NewEncoder(out).Encode(serve(request, workspace))
}

// call is a request whose arguments have been checked.
type call struct {
	arguments
	workspace string
	hidden    []string
	guarded   []string
}

func serve(request Request, workspace string) Reply {
	reply, err := run(request, workspace)
	if err != nil {
		reply = Reply{State: spec.Error, Text: err.Error()}
		if f, ok := errors.AsType[*failure](err); ok {
			reply.State, reply.Refused = f.state, f.refused
		}
	}
	reply.State, reply.Text = cmp.Or(reply.State, spec.Success), strings.ToValidUTF8(reply.Text, "\uFFFD")
	return reply
}

func run(request Request, workspace string) (Reply, error) {
	all := append(tools(), byteTools()...)
	i := slices.IndexFunc(all, func(t tool) bool { return t.name == request.Tool })
	if i < 0 {
		return Reply{}, rejected("there is no file tool %.80q\nuse one of the listed tools", request.Tool)
	}
	args, err := all[i].decode(request.Args)
	if err != nil {
		return Reply{}, err
	}
	args.maxChars = min(cmp.Or(args.maxChars, max(request.MaxChars, 0), defaultChars), mostChars)
	return all[i].run(&call{arguments: args, workspace: followLinks(workspace), hidden: request.Hidden, guarded: request.Guarded})
}
