package guest

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// pause stops every process, or continues those that it stopped. Jobs that were
// already stopped stay so.
func (g *guest) pause(paused bool) error {
	if !paused {
		// Children first, so that no shell wakes to find its job stopped.
		for _, pid := range slices.Backward(g.paused) {
			_ = unix.Kill(pid, unix.SIGCONT) // it may have been killed since
		}
		g.paused = nil
		return nil
	}
	_, before, err := processes()
	if err != nil {
		return err
	}
	if err := unix.Kill(-1, unix.SIGSTOP); err != nil && !errors.Is(err, unix.ESRCH) {
		return err
	}
	// Listed again, for those that were born in between.
	all, _, err := processes()
	g.paused = append(g.paused, slices.DeleteFunc(all, func(pid int) bool { return before[pid] == 'T' })...)
	return err
}

// terminate asks every process to end, and waits until they have or time is up.
func terminate(grace time.Duration) error {
	// These fail only if there is nothing to signal.
	_ = unix.Kill(-1, unix.SIGTERM)
	_ = unix.Kill(-1, unix.SIGCONT)
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if all, _, err := processes(); len(all) == 0 {
			return err
		}
	}
	return nil
}

// processes lists the other processes in the order of their IDs, with their states.
func processes() (all []int, states map[int]byte, err error) {
	entries, err := os.ReadDir("/proc")
	states = map[int]byte{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid <= 1 {
			continue
		}
		all = append(all, pid)
		// The state follows the name, which is in brackets and may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if state := bytes.LastIndexByte(stat, ')') + 2; state > 1 && state < len(stat) {
			states[pid] = stat[state]
		}
	}
	slices.Sort(all)
	return all, states, err
}
