package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
)

// Call calls a method of the sandbox in dir. result may be nil.
func Call(ctx context.Context, dir, method string, params, result any) error {
	conn, err := call(ctx, dir, method, params, result, func(conn io.Reader) io.Reader { return conn })
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// Open calls a method that returns a Stream. ctx bounds only the call.
func Open(ctx context.Context, dir, method string, params, result any) (*net.UnixConn, error) {
	return call(ctx, dir, method, params, result, func(conn io.Reader) io.Reader { return byteByByte{conn} })
}

// byteByByte keeps a buffered reader from taking what follows the answer.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }

func call(ctx context.Context, dir, method string, params, result any, reader func(io.Reader) io.Reader) (*net.UnixConn, error) {
	raw, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	var conn *net.UnixConn
	err = withSocket(dir, func(path string) (err error) {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrNotServing, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var line []byte
	if err = json.NewEncoder(conn).Encode(request{Version, method, raw}); err == nil {
		line, err = bufio.NewReader(reader(conn)).ReadBytes('\n')
	}
	switch {
	case !stop():
		err = fmt.Errorf("the sandbox did not answer: %w", ctx.Err())
	case err != nil:
		err = fmt.Errorf("%w (%w)", ErrNotServing, err)
	default:
		err = decodeReply(line, result)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func decodeReply(line []byte, result any) error {
	var r reply
	switch err := json.Unmarshal(line, &r); {
	case err != nil:
		return fmt.Errorf("the sandbox's answer is not JSON: %w", err)
	case r.Error != "":
		return errors.New(r.Error)
	case result == nil:
		return nil
	}
	return json.Unmarshal(r.Result, result)
}
