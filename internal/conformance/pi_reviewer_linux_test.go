package conformance

import (
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestPiTellsTheApprovalsCommandOfEachPrompt(t *testing.T) {
	r := newWorld(t, outside).pi().pin("a.test", "b.test", "c.test")
	r.write("~/decide", "#!/bin/sh\ncat >> "+r.path("~/questions")+"\necho deny\n")
	r.configure("[approvals]\ncommand = '~/decide'")
	s, p := r.serveTCP("127.0.0.1", greetClient), r.rpc()
	first, second := scripted.Script(piConnect(s, "a.test"), piConnect(s, "b.test")), scripted.Script(piConnect(s, "c.test"))
	p.prompt(first)
	p.prompt(second)
	r.hostStatus("cat ~/questions").shows(`"user_asked":["`+first+`"],"denials":1`, `"user_asked":["`+first+`","`+second+`"],"denials":0`)
}
