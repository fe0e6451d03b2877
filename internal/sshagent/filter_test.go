package sshagent

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

func message(kind byte, tail string, fields ...string) []byte {
	out := []byte{kind}
	for _, field := range fields {
		out = appendField(out, []byte(field))
	}
	return append(out, tail...)
}

// agent holds the keys "named" and "other", and says yes to everything.
type agent struct {
	bytes.Buffer
	requests [][]byte
}

func (a *agent) Write(frame []byte) (int, error) {
	a.requests = append(a.requests, frame[4:])
	answer := []byte{6}
	if frame[4] == msgList {
		answer = append([]byte{msgIdentities, 0, 0, 0}, message(2, "", "other", "private comment", "named", "comment")...)
	}
	return len(frame), writeMessage(&a.Buffer, answer)
}

func serve(input []byte) (answers []byte, requests [][]byte, err error) {
	var out bytes.Buffer
	client := struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(input), &out}
	a := new(agent)
	err = Filter{Key{Blob: []byte("named")}.Fingerprint()}.Serve(client, a)
	return out.Bytes(), a.requests, err
}

const flags = "\x00\x00\x00\x00"

func TestOnlyListSignAndBindPass(t *testing.T) {
	passing := [][]byte{
		{msgList},
		message(msgSign, flags, "named", "data"),
		message(msgExtension, "\x00", "session-bind@openssh.com", "host", "session", "signature"),
	}
	requests := append(slices.Clone(passing),
		message(msgSign, flags, "other", "data"),
		message(msgSign, flags+"more", "named", "data"),
		message(msgExtension, "\x00", "other@openssh.com", "host", "session", "signature"))
	for kind := range 256 {
		requests = append(requests, []byte{byte(kind)}, message(byte(kind), "", "named"))
	}
	for _, request := range requests {
		answer, seen, _ := serve(appendField(nil, request))
		want := slices.ContainsFunc(passing, func(p []byte) bool { return bytes.Equal(p, request) })
		if refused := bytes.Equal(answer, []byte{0, 0, 0, 1, msgFailure}); refused == want || (len(seen) == 1) != want {
			t.Errorf("%q: the agent saw %q, and the answer was %q", request, seen, answer)
		}
	}
}

func TestListHoldsOnlyNamedKeys(t *testing.T) {
	answer, _, _ := serve([]byte{0, 0, 0, 1, msgList})
	if want := appendField(nil, append([]byte{msgIdentities, 0, 0, 0}, message(1, "", "named", "comment")...)); !bytes.Equal(answer, want) {
		t.Errorf("got %q, want %q", answer, want)
	}
}

func TestMessagesAreBounded(t *testing.T) {
	for _, request := range [][]byte{{}, message(msgSign, flags, "named", string(make([]byte, maxMessage)))} {
		if _, seen, err := serve(appendField(nil, request)); !errors.Is(err, errMalformed) || len(seen) > 0 {
			t.Errorf("%d bytes: %v, and the agent saw %d requests", len(request), err, len(seen))
		}
	}
}

func FuzzFilter(f *testing.F) {
	f.Add(appendField([]byte{0, 0, 0, 1, msgList}, message(msgSign, flags, "named", "data")))
	f.Add(appendField(nil, message(msgSign, flags, string(message(0, "", "ssh-rsa-cert-v01@openssh.com", "nonce", "e", "n")[1:]), "data")))
	f.Add(appendField(nil, message(msgExtension, "\x00", "session-bind@openssh.com", "host", "session", "signature")))
	f.Fuzz(func(t *testing.T, input []byte) {
		answers, seen, _ := serve(input)
		if bytes.Contains(answers, []byte("other")) {
			t.Errorf("the answers name another key: %q", answers)
		}
		for _, request := range seen {
			if !bytes.Equal(request, []byte{msgList}) && !bytes.HasPrefix(request, message(msgSign, "", "named")) &&
				!bytes.HasPrefix(request, message(msgExtension, "", "session-bind@openssh.com")) {
				t.Errorf("the agent saw %q", request)
			}
		}
	})
}
