// Package podlink is the host side of what runs in a Pod: the streams to its keeper, the first
// words with its guest, and the mirror. It knows nothing of Kubernetes. See package keeper.
//
// A start is Open, then CloseNetwork or Probe, then Enter. A Pod may wait before Enter for any
// time. An Instance embeds the Pod, which makes it backend.Mirrored.
package podlink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/keeper"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/resume"
	"github.com/paddock/paddock/internal/link/stream"
	"github.com/paddock/paddock/internal/mirror"
	"github.com/paddock/paddock/internal/text"
)

// Config says how to reach a Pod's keeper.
type Config struct {
	// Exec runs paddock with these arguments in the keeper's container, with no terminal, and returns
	// its standard input and output. It is a resume.Dialer: its error, or that of the first Read, wraps
	// resume.ErrGone if the Pod or its keeper has ended, and any other error is tried again.
	Exec func(ctx context.Context, args []string) (io.ReadWriteCloser, error)
	// Private and Lease are as in keeper.Args.
	Private string
	Lease   time.Duration
}

// Pod is a Pod whose keeper answers.
type Pod struct {
	link, files *resume.Stream
	conn        link.Conn
	*mirror.Client

	stopping sync.Once
}

// Open goes on trying until ctx ends, which has no hold on the Pod after that. The caller stops it.
func Open(ctx context.Context, config Config) (*Pod, error) {
	dial := func(name keeper.Stream) (*resume.Stream, error) {
		return resume.Dial(ctx, func(ctx context.Context) (io.ReadWriteCloser, error) {
			return config.Exec(ctx, keeper.AttachArgs(config.Private, name))
		}, config.Lease)
	}
	p := &Pod{}
	var linkErr, filesErr error
	var both sync.WaitGroup
	both.Go(func() { p.link, linkErr = dial(keeper.Link) })
	both.Go(func() { p.files, filesErr = dial(keeper.Files) })
	both.Wait()
	if err := cmp.Or(linkErr, filesErr); err != nil {
		for _, s := range []*resume.Stream{p.link, p.files} {
			if s != nil {
				s.Abandon(err)
			}
		}
		return nil, fmt.Errorf("cannot reach the Pod: %w", err)
	}
	p.conn, p.Client = stream.Host(p.link), mirror.NewClient(p.files, config.Lease)
	go func() {
		<-p.files.Done()
		p.link.Abandon(cmp.Or(p.files.Err(), resume.ErrGone)) // the keeper has ended, and so has the guest
	}()
	return p, nil
}

// Link is for after Enter.
func (p *Pod) Link() link.Conn { return p.conn }

// Done is closed when the guest has ended, or cannot be reached any more.
func (p *Pod) Done() <-chan struct{} { return p.link.Done() }

// Err says why the Pod cannot be reached, if it cannot. It is nil if only the guest has ended.
func (p *Pod) Err() error { return cmp.Or(p.files.Err(), p.link.Err()) }

// ask ends the link if ctx ends first.
func ask[T link.Message](ctx context.Context, p *Pod, m link.Message) (none T, err error) {
	defer context.AfterFunc(ctx, func() { _ = p.conn.Close() })()
	_ = p.conn.Send(0, m) // if it fails, so does Receive
	frame, err := p.conn.Receive()
	frame.Close()
	if err != nil {
		return none, fmt.Errorf("the Pod's guest did not answer: %w", cmp.Or(context.Cause(ctx), p.Err(), err))
	} else if failed, ok := frame.Message.(*link.Failed); ok {
		lines := strings.Split(failed.Reason, "\n")
		for n, line := range lines {
			lines[n] = text.Escape(line)
		}
		return none, errors.New(strings.Join(lines, "\n"))
	} else if answer, ok := frame.Message.(T); ok {
		return answer, nil
	}
	return none, fmt.Errorf("the guest broke the link's protocol: %T in place of %T", frame.Message, none)
}

// CloseNetwork is link.CloseNetwork. The caller has seen that the Pod, as it was admitted, is not in
// its node's network.
func (p *Pod) CloseNetwork(ctx context.Context) error {
	_, err := ask[*link.Done](ctx, p, &link.CloseNetwork{})
	return err
}

// Probe returns an outcome for each target.
func (p *Pod) Probe(ctx context.Context, wait time.Duration, targets ...link.Target) ([]link.Outcome, error) {
	probed, err := ask[*link.Probed](ctx, p, &link.Probe{Targets: targets, Wait: uint64(wait.Milliseconds())})
	if err != nil {
		return nil, err
	} else if len(probed.Outcomes) != len(targets) {
		return nil, errors.New("the guest broke the link's protocol: it has not probed every target")
	}
	return probed.Outcomes, nil
}

// Enter fills the places, and has the guest become want's user and check its container: that the
// root is read-only, that it holds no service account's token, and want's Mounts and limits. Leave out
// what cannot be seen from inside. Device, Inode, Own and BootID are not looked at.
func (p *Pod) Enter(ctx context.Context, places []mirror.Place, want *link.Expect) (*link.Hello, error) {
	if err := p.Fill(ctx, places); err != nil {
		return nil, err
	}
	return ask[*link.Hello](ctx, p, want)
}

// Stop ends every process of the sandbox at once, pulls its files, and has the keeper end. Lost then
// says how the pull went. The caller deletes the Pod afterwards. It may be called more than once.
func (p *Pod) Stop() {
	p.stopping.Do(func() {
		_ = p.conn.Close()
		p.Finish()
	})
}
