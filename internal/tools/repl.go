package tools

import (
	"cmp"
	_ "embed" // for the script
	"encoding/json"

	"github.com/paddock/paddock/internal/tools/spec"
)

//go:embed repl.js
var replScript string

type replArgs struct {
	Code    string `json:"code"`
	Restart bool   `json:"restart"`
	limits
}

func (a replArgs) check() error {
	if a.Restart {
		return a.limits.check()
	}
	return cmp.Or(required("code", a.Code), a.limits.check())
}

func newREPL(s *Set) *session {
	return &session{
		set: s, name: "the REPL", turn: make(chan struct{}, 1),
		missing: s.lacks("node", "ask the user to put Node.js on PATH, or use another tool"),
		args:    []string{"node", "-e", replScript},
		judge: func(status int) spec.Result {
			if status != 0 {
				return spec.Result{State: spec.Error}
			}
			return spec.Result{State: spec.Success}
		},
	}
}

func (c *Call) evaluate(a replArgs) spec.Result {
	var request []byte
	if a.Code != "" {
		request, _ = json.Marshal(a.Code) // a string always encodes
		request = append(request, '\n')
	}
	return c.repl.ask(c, request, a.Restart, a.limits)
}
