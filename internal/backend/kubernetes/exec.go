package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/text"
)

// execution is the standard input and output of a command in a container. Unlike those of
// attach, they never reach the Pod's log. The arguments do reach the cluster's audit log.
type execution struct {
	input  *io.PipeWriter
	output *io.PipeReader
	cancel context.CancelFunc
}

// exec returns at once. A command that cannot start, or that fails, shows in the error of Read.
func (k *client) exec(ctx context.Context, pod, container string, command []string) (*execution, error) {
	executor, err := k.executor(k.url(pods, url.Values{
		"container": {container}, "command": command, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"},
	}, pod, "exec"))
	if err != nil {
		return nil, err
	}
	// client-go would print of every broken stream, which the caller hears of anyway.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	go func() {
		defer cancel()
		said := capped.Head{Most: 2 << 10}
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &said})
		if err != nil {
			err = execError(err, said.String())
		}
		_ = stdout.CloseWithError(err)
		_ = stdin.CloseWithError(err)
	}()
	return &execution{input, output, cancel}, nil
}

// executor falls back to SPDY for clusters before 1.30, and for proxies that pass no WebSocket.
func (k *client) executor(u *url.URL) (remotecommand.Executor, error) {
	socket, err := remotecommand.NewWebSocketExecutor(k.config, http.MethodGet, u.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(k.config, http.MethodPost, u)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(socket, spdy, func(err error) bool {
		// SPDY would be refused too, and its error would not say with what status.
		if r := execRefusal(err); r != nil && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, r.code) {
			return false
		}
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// execRefusal returns the API server's answer in an error of client-go's, or nil.
func execRefusal(err error) *refusal {
	if failed, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		err = failed.Cause
	}
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return &refusal{int(refused.ErrStatus.Code), refused.ErrStatus.Message}
	}
	return nil
}

func execError(err error, said string) error {
	if refused := execRefusal(err); refused != nil {
		return refused
	}
	if said = strings.TrimSpace(said); said != "" {
		return fmt.Errorf("%s: %s", text.Escape(err.Error()), text.Escape(said))
	}
	return errors.New(text.Escape(err.Error()))
}

func (e *execution) Read(data []byte) (int, error)  { return e.output.Read(data) }
func (e *execution) Write(data []byte) (int, error) { return e.input.Write(data) }

// CloseWrite ends the command's input.
func (e *execution) CloseWrite() error { return e.input.Close() }

// Close drops the connection, with whatever is still on its way.
func (e *execution) Close() error {
	e.cancel()
	return errors.Join(e.input.Close(), e.output.Close())
}
