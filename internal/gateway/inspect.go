package gateway

import "fmt"

// maxHead bounds a TLS hello, and the head of an HTTP message.
const maxHead = 128 << 10

type protocol uint8

const (
	protocolOther protocol = iota
	protocolTLS
	protocolHTTP
)

// inspector finds the site that a client's first bytes name. It is driven by
// the bytes alone, never by time, so no way of splitting or delaying them
// changes its verdict.
//
// While the stream only might be TLS or HTTP, bytes are cleared as they come,
// so that no other protocol stalls; they are too few for a server to act on.
// Once it surely is, they are held until the names in them have passed check.
type inspector struct {
	check func(what, unsafeName string) *refusal

	protocol protocol
	done     bool

	scanner scanner
	held    []byte
}

// scanner follows one protocol, and sets the inspector's protocol and done.
type scanner interface {
	next(in *inspector, b byte) *refusal
	end(in *inspector) *refusal
}

// feed takes the client's next bytes, and returns those that may go to the
// server. ended says that no more will come. It is not called again after a
// refusal, or once done is set.
func (in *inspector) feed(p []byte, ended bool) ([]byte, *refusal) {
	for i := 0; i < len(p) && !in.done; i++ {
		if in.scanner == nil {
			in.scanner = new(httpScanner)
			if isRecordType(p[i]) {
				in.scanner = new(tlsScanner)
			}
		}
		if r := in.scanner.next(in, p[i]); r != nil {
			return nil, r
		}
	}
	if ended && !in.done {
		if in.scanner != nil {
			if r := in.scanner.end(in); r != nil {
				return nil, r
			}
		}
		in.done = true
	}
	in.held = append(in.held, p...)
	if in.protocol != protocolOther && !in.done {
		return nil, nil
	}
	cleared := in.held
	in.held = nil
	if in.done {
		in.scanner = nil
	}
	return cleared, nil
}

func unreadable(what string) *refusal {
	return denied(fmt.Sprintf("its %s is malformed, so the site that it names cannot be checked", what),
		"correct what the client sends")
}

func oversized(what string) *refusal {
	return denied(fmt.Sprintf("its %s is larger than %d KiB, so the site that it names cannot be checked", what, maxHead>>10),
		"make the client send a smaller one")
}
