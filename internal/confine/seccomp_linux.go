package confine

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Rule makes a system call fail if all its tests hold. A call has at most one.
type Rule struct {
	Call  uint32
	Errno unix.Errno
	Tests []Test
}

// Test looks at the low 32 bits of an argument. The kernel ignores the rest of
// those tested here, so comparing them too would open a way round.
type Test struct {
	arg    uint32
	how    bpf.JumpTest
	values []uint32
	negate bool
}

// HasBits holds if the argument has any of the bits.
func HasBits(arg, bits uint32) Test { return Test{arg, bpf.JumpBitsSet, []uint32{bits}, false} }

// OneOf holds if the argument is one of the values.
func OneOf(arg uint32, values ...uint32) Test { return Test{arg, bpf.JumpEqual, values, false} }

// NoneOf holds if the argument is none of the values.
func NoneOf(arg uint32, values ...uint32) Test { return Test{arg, bpf.JumpEqual, values, true} }

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	callOffset = 0
	archOffset = 4
	argsOffset = 16
)

// Filter applies the rules to every thread. The caller has set no_new_privs.
func Filter(rules []Rule) error {
	raw, err := bpf.Assemble(compile(rules))
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down.
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	if thread != 0 {
		return fmt.Errorf("thread %d did not take the filter", thread)
	}
	return nil
}

func compile(rules []Rule) []bpf.Instruction {
	rules = slices.SortedFunc(slices.Values(rules), func(a, b Rule) int { return cmp.Compare(a.Call, b.Call) })
	return append([]bpf.Instruction{
		// Another architecture numbers its calls differently.
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		// This catches the x32 calls too.
		bpf.LoadAbsolute{Off: callOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: lastKnownCall, SkipFalse: 1},
		fail(unix.ENOSYS),
	}, search(rules)...)
}

// search finds a call's rule by bisection. The kernel runs the filter for every
// call number as it installs it, so a linear list would slow each start.
func search(rules []Rule) []bpf.Instruction {
	if len(rules) == 1 {
		return check(rules[0])
	}
	half := len(rules) / 2
	lower := search(rules[:half])
	return slices.Concat([]bpf.Instruction{
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: rules[half].Call, SkipTrue: skip(len(lower))},
	}, lower, search(rules[half:]))
}

// check is built from its end, where each failed test jumps to "allow".
func check(rule Rule) []bpf.Instruction {
	code := []bpf.Instruction{fail(rule.Errno)}
	for _, test := range slices.Backward(rule.Tests) {
		steps := []bpf.Instruction{bpf.LoadAbsolute{Off: argsOffset + 8*test.arg, Size: 4}}
		for i, value := range test.values {
			left := len(test.values) - 1 - i
			jump := bpf.JumpIf{Cond: test.how, Val: value, SkipTrue: skip(left)}
			if test.negate {
				jump.SkipTrue = skip(left + len(code))
			} else if left == 0 {
				jump.SkipFalse = skip(len(code))
			}
			steps = append(steps, jump)
		}
		code = append(steps, code...)
	}
	return slices.Concat(
		[]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: rule.Call, SkipFalse: skip(len(code))}},
		code,
		[]bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}},
	)
}

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func skip(n int) uint8 {
	if n > 255 {
		panic("confine: the seccomp rules have outgrown a conditional jump")
	}
	return uint8(n)
}
