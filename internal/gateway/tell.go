package gateway

import (
	"io"
	"time"
)

const (
	// A client that may be waiting for the server to speak gets a brief wait.
	// On the web's ports the client always speaks first, however slowly.
	briefWait = 300 * time.Millisecond
	webWait   = 5 * time.Second

	alertAccessDenied  = 49
	alertInternalError = 80
)

// sniff reads from a refused client until its protocol is known, and copies
// what it has read to seen.
func (s *session) sniff(seen io.Writer) protocol {
	wait := briefWait
	if s.port == 80 || s.port == 443 {
		wait = webWait
	}
	_ = s.client.conn.SetReadDeadline(time.Now().Add(wait))
	in := &inspector{check: func(_, _ string) *refusal { return nil }}
	_ = inspect(io.Discard, io.TeeReader(s.client, seen), in) // However it ends, the protocol is all that matters.
	return in.protocol
}

// tell explains a refusal in the client's protocol. In any other it says
// nothing, and the client is reset.
func (s *session) tell(p protocol, r *refusal) {
	alert := byte(alertAccessDenied)
	if r.failed {
		alert = alertInternalError
	}
	switch p {
	case protocolTLS:
		const fatal = 2
		s.farewell([]byte{recordAlert, 3, 3, 0, 2, fatal, alert})
	case protocolHTTP:
		s.farewell(s.httpReply(r))
	}
}

func (s *session) httpReply(r *refusal) []byte {
	return s.answer(r).HTTP1(true)
}

// farewell sends a last message. It then reads on for a while, because closing
// with bytes unread would reset the client, which could lose the message.
func (s *session) farewell(message []byte) {
	_ = s.client.conn.SetDeadline(time.Now().Add(lastWords))
	if _, err := s.client.Write(message); err == nil && s.client.closeWrite() == nil {
		_, _ = io.Copy(io.Discard, s.client)
	}
}
