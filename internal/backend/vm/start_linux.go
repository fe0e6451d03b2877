package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/stream"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/vmjail"
)

// unusable is a failure that another way of sharing files may not have.
type unusable struct{ error }

// Start boots a VM.
func (b Backend) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	p, err := awaitPlan()
	if err != nil {
		return nil, err
	}
	m, err := newMachine(b.Config, p)
	if err != nil {
		return nil, err
	}
	if m.boot.Image = b.hasImage(); m.boot.Image {
		if m.boot.Root = b.Policy.Isolation.AsRoot(); m.boot.Root {
			// The outer sandbox then shows the caller's files as root's.
			m.boot.UID, m.boot.GID = 0, 0
		}
		err = m.addImage()
	}
	var i *instance
	if err == nil {
		i, err = m.start()
	}
	if err != nil {
		m.close()
		return nil, err
	}
	m.dropScratch()
	i.release = m.close
	return i, nil
}

// start tries each way of sharing files. They enforce the same.
func (m *machine) start() (*instance, error) {
	kernel, err := m.bootable()
	if err != nil {
		return nil, err
	}
	var reasons []string
	var failedBoot error
	for _, kind := range m.kinds() {
		s, err := m.newShare(kind)
		if err != nil {
			reasons = append(reasons, text.Escape(err.Error()))
			continue
		}
		initramfs, err := m.initramfs(s)
		if missing, ok := errors.AsType[*missingModule](err); ok {
			reasons = append(reasons, missing.Error())
			continue
		}
		var i *instance
		if err == nil {
			i, err = m.startWith(s, kernel, initramfs)
		}
		failure, tryNext := errors.AsType[unusable](err)
		if tryNext {
			err = failure.error
		}
		switch {
		case failedBoot != nil && err == nil:
			m.Notify(fmt.Sprintf("the VM shares files by 9p, because virtiofs has failed: %s\nset vm.share = \"9p\" to save that attempt", withoutAdvice(failedBoot)))
			return i, nil
		case failedBoot != nil:
			return nil, fmt.Errorf("with virtiofs: %s\nwith 9p: %w", withoutAdvice(failedBoot), err)
		case !tryNext:
			return i, err
		}
		failedBoot = err
	}
	if failedBoot != nil {
		if len(reasons) > 0 {
			failedBoot = fmt.Errorf("%w\nthere is no other way to share files: %s", failedBoot, reasons[0])
		}
		return nil, failedBoot
	}
	return nil, fmt.Errorf("cannot start a VM that shares files by %s: %s\ninstall what is missing, or check vm.kernel, vm.modules and vm.share",
		strings.Join(m.kinds(), " or "), strings.Join(reasons, ", and "))
}

// withoutAdvice returns an error's message but for its last line.
func withoutAdvice(err error) string {
	message := err.Error()
	if end := strings.LastIndexByte(message, '\n'); end >= 0 {
		return message[:end]
	}
	return message
}

func (m *machine) startWith(s share, kernel, initramfs string) (*instance, error) {
	outer, err := m.outerPlan(s, kernel, initramfs)
	if err != nil {
		return nil, err
	}
	i, err := m.launch(outer, &link.Launch{
		QEMU: m.command(s), Servers: s.servers(), KVM: !m.emulated, Writable: writablePaths(outer),
		Disk: m.Policy.Limits.Disk.Value > 0,
	})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(m.Context(), i.jail.Stop)()
	if err := i.boot(s.describe(m.boot), m.innerPlan()); err != nil {
		err = i.Explain(fmt.Errorf("cannot boot the VM: %w", err))
		if !i.hung.Load() {
			err = unusable{err}
		}
		return nil, err
	}
	i.grace = m.grace()
	return i, nil
}

// launch starts the outer sandbox, and QEMU in it.
func (m *machine) launch(outer plan.Plan, launch *link.Launch) (*instance, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("make the link: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "link"), os.NewFile(uintptr(fds[1]), "link")
	defer theirs.Close()
	console, screen, err := openConsole(m.Dir, m.launched)
	m.launched = true
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	jail, err := native.Outer(m.Guest, vmjail.Role, int(m.boot.UID), int(m.boot.GID), unix.CAP_SYS_CHROOT)
	if err != nil {
		return nil, errors.Join(err, ours.Close(), screen.Close())
	}
	// If these fail, so does Receive.
	_, _ = jail.Link().Send(0, &link.Mount{Plan: outer}), jail.Link().Send(0, launch, theirs, screen)
	_ = screen.Close()
	if err := awaitDone(jail.Link()); err != nil {
		_ = ours.Close()
		if failed, ok := errors.AsType[*link.Failed](err); ok {
			failed.Reason = strings.Replace(failed.Reason, sharedDir+"/", "/", 1)
		}
		return nil, jail.Explain(fmt.Errorf("cannot set up the sandbox: %w", err))
	}
	return newInstance(m, jail, stream.Host(ours), console), nil
}

func awaitDone(conn link.Conn) error {
	frame, err := conn.Receive()
	frame.Close()
	switch m := frame.Message.(type) {
	case *link.Done:
		return nil
	case *link.Failed:
		return m
	case nil:
		return err
	}
	return fmt.Errorf("did not expect the message %T", frame.Message)
}
