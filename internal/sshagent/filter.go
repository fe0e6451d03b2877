// Package sshagent stands between a sandbox and the user's ssh-agent, and lets
// the sandbox list and sign with some of its keys.
package sshagent

import (
	"encoding/binary"
	"io"
	"slices"
)

// Filter holds the fingerprints of the keys that may be used.
type Filter []string

// Allows reports whether a key may be used.
func (f Filter) Allows(key Key) bool { return slices.Contains(f, key.Fingerprint()) }

// Serve answers a client until either side ends or breaks the framing. Each
// client needs its own connection to the agent, which binds a session to it.
func (f Filter) Serve(client, agent io.ReadWriter) error {
	for {
		request, err := readMessage(client)
		if err != nil {
			return err
		}
		answer := []byte{msgFailure}
		switch {
		case len(request) == 1 && request[0] == msgList:
			answer, err = f.list(agent)
		case f.passes(request):
			answer, err = call(agent, request)
		}
		if err == nil {
			err = writeMessage(client, answer)
		}
		if err != nil {
			return err
		}
	}
}

// passes reports whether a request may reach the agent as it is.
func (f Filter) passes(request []byte) bool {
	switch request[0] {
	case msgSign: // a key, the data, and four bytes of flags
		fields, flags, ok := cutFields(request[1:], 2)
		return ok && len(flags) == 4 && f.Allows(Key{Blob: fields[0]})
	case msgExtension: // its name, a host key, a session, a signature, and one flag
		fields, flag, ok := cutFields(request[1:], 4)
		return ok && len(flag) == 1 && string(fields[0]) == "session-bind@openssh.com"
	}
	return false
}

func (f Filter) list(agent io.ReadWriter) ([]byte, error) {
	keys, err := List(agent)
	keys = slices.DeleteFunc(keys, func(key Key) bool { return !f.Allows(key) })
	answer := binary.BigEndian.AppendUint32([]byte{msgIdentities}, uint32(len(keys)))
	for _, key := range keys {
		answer = appendField(appendField(answer, key.Blob), []byte(key.Comment))
	}
	return answer, err
}
