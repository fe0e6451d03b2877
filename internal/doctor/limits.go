package doctor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The trial's limits. Each probe asks for a bounded amount, first well within its limit
// and then past it, so it does no harm where the limit fails.
const (
	memoryMiB = 256
	diskMiB   = 8
	pids      = 64
)

// checkLimits only warns of a limit that is refused: nothing is promised that does not hold.
func (t *trial) checkLimits() (column checks) {
	limits := []struct {
		name, value string
		try         func() Check
	}{
		{"cpus", "1", t.checkCPUs},
		{"pids", strconv.Itoa(pids), t.checkPids},
		{"disk", fmt.Sprint(diskMiB, "MiB"), t.checkDisk},
		{"memory", fmt.Sprint(memoryMiB, "MiB"), t.checkMemory},
	}
	var all [][2]string
	for _, limit := range limits {
		all = append(all, [2]string{"limits." + limit.name, limit.value})
	}
	together := t.start(all...) == nil
	for i, limit := range limits {
		if !together {
			if err := t.start(all[i]); err != nil {
				check := failed(err)
				check.Status = Warning
				column.add(limit.name, check)
				continue
			}
		}
		column.add(limit.name, limit.try())
	}
	return column
}

func (t *trial) checkCPUs() Check {
	return verdict("busy threads get no more than the limit", control("hold commands to one processor", t.inside("one-cpu")))
}

func (t *trial) checkPids() Check {
	return verdict("a process past the limit is refused",
		control("start a few processes", t.inside("spawn", "2")),
		refused("start more processes than the limit", t.inside("spawn", strconv.Itoa(2*pids))),
	)
}

func (t *trial) checkDisk() Check {
	return verdict("/tmp is full at the limit",
		control("write a small file", t.inside("fill", "1")),
		refused("write more than the limit", t.inside("fill", strconv.Itoa(2*diskMiB))),
	)
}

func (t *trial) checkMemory() Check {
	within := t.inside("touch", "8")
	reached := t.box.Meter()
	past := t.inside("touch", strconv.Itoa(memoryMiB+64))
	if past != nil && len(reached()) > 0 {
		past = refusal("it was killed")
	}
	return verdict("a command past the limit is killed, and that is reported",
		control("use a little memory", within), refused("use more memory than the limit", past))
}

// use is the probes' side. The amount is in MiB, or in processes.
func use(action, argument string) (failure, err error) {
	amount, err := strconv.Atoi(argument)
	if err != nil {
		return nil, err
	}
	switch action {
	case "spawn":
		return spawn(amount)
	case "fill":
		file, err := os.CreateTemp("/tmp", "fill")
		if err != nil {
			return nil, err
		}
		_, failure = file.Write(make([]byte, amount<<20))
		return failure, errors.Join(file.Close(), os.Remove(file.Name()))
	}
	memory, failure := unix.Mmap(-1, 0, amount<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	for page := range slices.Chunk(memory, os.Getpagesize()) {
		page[0] = 1
	}
	return failure, nil
}

// spawn starts processes, traced so that they run no code, and kills them. Each counts
// until this one has ended, because nothing waits for it.
func spawn(count int) (failure, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	for range count {
		cmd := exec.Command(self)
		cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
		if err := cmd.Start(); errors.Is(err, unix.EAGAIN) {
			return err, nil
		} else if err != nil {
			return nil, err
		}
		if err := cmd.Process.Kill(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// oneCPU keeps two threads busy, and fails if they get much more than one processor.
func oneCPU() (failure, err error) {
	const period = 400 * time.Millisecond
	runtime.GOMAXPROCS(2)
	var before, after unix.Rusage
	began := time.Now()
	err = unix.Getrusage(unix.RUSAGE_SELF, &before)
	spin := func() {
		for time.Since(began) < period {
			continue
		}
	}
	go spin()
	spin()
	err = errors.Join(err, unix.Getrusage(unix.RUSAGE_SELF, &after))
	used := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
	if share := used.Seconds() / time.Since(began).Seconds(); share > 1.5 {
		failure = fmt.Errorf("they got %.1f", share)
	}
	return failure, err
}
