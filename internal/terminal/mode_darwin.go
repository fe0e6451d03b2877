package terminal

import "golang.org/x/sys/unix"

const wireEXTPROC = 0x10000

// pair is one setting's number here and on Linux. Settings that only one of them
// has are left out.
type pair struct {
	here uint64
	wire uint32
}

var (
	inputFlags = [...]pair{
		{unix.IGNBRK, 0x1}, {unix.BRKINT, 0x2}, {unix.IGNPAR, 0x4}, {unix.PARMRK, 0x8},
		{unix.INPCK, 0x10}, {unix.ISTRIP, 0x20}, {unix.INLCR, 0x40}, {unix.IGNCR, 0x80},
		{unix.ICRNL, 0x100}, {unix.IXON, 0x400}, {unix.IXANY, 0x800}, {unix.IXOFF, 0x1000},
		{unix.IMAXBEL, 0x2000}, {unix.IUTF8, 0x4000},
	}
	outputFlags = [...]pair{
		{unix.OPOST, 0x1}, {unix.ONLCR, 0x4}, {unix.OCRNL, 0x8}, {unix.ONOCR, 0x10},
		{unix.ONLRET, 0x20},
	}
	localFlags = [...]pair{
		{unix.ISIG, 0x1}, {unix.ICANON, 0x2}, {unix.ECHO, 0x8}, {unix.ECHOE, 0x10},
		{unix.ECHOK, 0x20}, {unix.ECHONL, 0x40}, {unix.NOFLSH, 0x80}, {unix.TOSTOP, 0x100},
		{unix.ECHOCTL, 0x200}, {unix.ECHOPRT, 0x400}, {unix.ECHOKE, 0x800}, {unix.IEXTEN, 0x8000},
		{unix.EXTPROC, 0x10000},
	}
	specialKeys = [...]pair{
		{unix.VINTR, 0}, {unix.VQUIT, 1}, {unix.VERASE, 2}, {unix.VKILL, 3},
		{unix.VEOF, 4}, {unix.VTIME, 5}, {unix.VMIN, 6}, {unix.VSTART, 8},
		{unix.VSTOP, 9}, {unix.VSUSP, 10}, {unix.VEOL, 11}, {unix.VREPRINT, 12},
		{unix.VDISCARD, 13}, {unix.VWERASE, 14}, {unix.VLNEXT, 15}, {unix.VEOL2, 16},
	}
)

// noKey turns a special key off here. Linux uses 0.
const noKey = 0xff

func isCount(key pair) bool { return key.here == unix.VMIN || key.here == unix.VTIME }

func toWire(m unix.Termios) wireMode {
	flags := func(set uint64, pairs []pair) (wire uint32) {
		for _, p := range pairs {
			if set&p.here != 0 {
				wire |= p.wire
			}
		}
		return wire
	}
	w := wireMode{Iflag: flags(m.Iflag, inputFlags[:]), Oflag: flags(m.Oflag, outputFlags[:]), Lflag: flags(m.Lflag, localFlags[:])}
	for _, key := range specialKeys {
		if value := m.Cc[key.here]; value != noKey || isCount(key) {
			w.Cc[key.wire] = value
		}
	}
	return w
}

func fromWire(w wireMode) unix.Termios {
	flags := func(set uint32, pairs []pair) (here uint64) {
		for _, p := range pairs {
			if set&p.wire != 0 {
				here |= p.here
			}
		}
		return here
	}
	m := unix.Termios{Iflag: flags(w.Iflag, inputFlags[:]), Oflag: flags(w.Oflag, outputFlags[:]), Lflag: flags(w.Lflag, localFlags[:])}
	for i := range m.Cc {
		m.Cc[i] = noKey
	}
	for _, key := range specialKeys {
		if value := w.Cc[key.wire]; value != 0 || isCount(key) {
			m.Cc[key.here] = value
		}
	}
	return m
}
