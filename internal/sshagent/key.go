package sshagent

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"io"
	"strings"
)

// Key is a public key or a certificate.
type Key struct {
	Blob    []byte
	Comment string
}

// ParseKey reads the first line of a public-key file.
func ParseKey(data string) (Key, bool) {
	line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(data, "\xef\xbb\xbf")), "\n")
	words := strings.Fields(line)
	if len(words) < 2 {
		return Key{}, false
	}
	blob, err := base64.StdEncoding.DecodeString(words[1])
	key := Key{blob, strings.Join(words[2:], " ")}
	return key, err == nil && key.kind() == words[0]
}

func (k Key) kind() string {
	fields, _, ok := cutFields(k.Blob, 1)
	if !ok {
		return ""
	}
	return string(fields[0])
}

// File returns the key as a public-key file holds it, without its comment.
func (k Key) File() []byte {
	return []byte(k.kind() + " " + base64.StdEncoding.EncodeToString(k.Blob) + "\n")
}

// Fingerprint is as ssh-add -l shows it. A certificate has that of its key.
func (k Key) Fingerprint() string {
	sum := sha256.Sum256(k.public())
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// public returns the key that a certificate is for, or else the blob itself.
func (k Key) public() []byte {
	kind, certified := strings.CutSuffix(k.kind(), "-cert-v01@openssh.com")
	if !certified {
		return k.Blob
	}
	var parts int
	switch kind {
	case "ssh-ed25519":
		parts = 1
	case "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521":
		parts = 2
	case "sk-ssh-ed25519":
		kind, parts = kind+"@openssh.com", 2
	case "sk-ecdsa-sha2-nistp256":
		kind, parts = kind+"@openssh.com", 3
	default:
		return k.Blob
	}
	fields, _, ok := cutFields(k.Blob, 2+parts) // the type and a nonce come first
	if !ok {
		return k.Blob
	}
	public := appendField(nil, []byte(kind))
	for _, field := range fields[2:] {
		public = appendField(public, field)
	}
	return public
}

// List asks an agent for its keys.
func List(agent io.ReadWriter) ([]Key, error) {
	answer, err := call(agent, []byte{msgList})
	if err != nil {
		return nil, err
	}
	if len(answer) < 5 || answer[0] != msgIdentities {
		return nil, errMalformed
	}
	var keys []Key
	rest := answer[5:]
	for range binary.BigEndian.Uint32(answer[1:]) {
		fields, after, ok := cutFields(rest, 2)
		if !ok {
			return nil, errMalformed
		}
		keys, rest = append(keys, Key{fields[0], string(fields[1])}), after
	}
	return keys, nil
}
