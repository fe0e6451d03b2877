package intercept

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/secret"
)

func isGRPC(contentType string) bool {
	return contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+")
}

// maskMessages masks each gRPC message as a stream of its own. They may end in any
// byte, and a tail that was kept back would stall a call that waits for a reply.
func maskMessages(send func([]byte) error, body io.Reader, masker *secret.Masker) error {
	for {
		var prefix [5]byte
		if _, err := io.ReadFull(body, prefix[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if prefix[0] != 0 {
			return UnmaskableError{"a compressed gRPC message"}
		}
		if err := send(prefix[:]); err != nil {
			return err
		}
		message := &io.LimitedReader{R: body, N: int64(binary.BigEndian.Uint32(prefix[1:]))}
		if err := maskBody(send, message, nil, masker); err != nil {
			return err
		}
	}
}
