package confine

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs the compiled filter. The interpreter loads words big-endian.
func verdict(t *testing.T, vm *bpf.VM, arch, call uint32, args [6]uint32) uint32 {
	t.Helper()
	data := make([]byte, argsOffset+8*len(args))
	binary.BigEndian.PutUint32(data[callOffset:], call)
	binary.BigEndian.PutUint32(data[archOffset:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[argsOffset+8*i:], arg)
		binary.BigEndian.PutUint32(data[argsOffset+8*i+4:], ^uint32(0)) // must be ignored
	}
	result, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

// meaning says what the rules ask for, without compiling them.
func meaning(rules []Rule, call uint32, args [6]uint32) uint32 {
	if call > lastKnownCall {
		return unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	}
	fails := func(test Test) bool {
		if test.how == bpf.JumpBitsSet {
			return args[test.arg]&test.values[0] == 0
		}
		return slices.Contains(test.values, args[test.arg]) == test.negate
	}
	for _, rule := range rules {
		if rule.Call == call && !slices.ContainsFunc(rule.Tests, fails) {
			return unix.SECCOMP_RET_ERRNO | uint32(rule.Errno)
		}
	}
	return unix.SECCOMP_RET_ALLOW
}

func TestFilterDoesWhatTheRulesSay(t *testing.T) {
	rules := rules()
	vm, err := bpf.NewVM(compile(rules))
	if err != nil {
		t.Fatal(err)
	}
	values := []uint32{0, 0o755, unix.S_ISUID, unix.AF_VSOCK, ^uint32(0)}
	for _, rule := range rules {
		for _, test := range rule.Tests {
			values = append(values, test.values...)
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	calls := []uint32{0x40000000 | unix.SYS_READ}
	for call := range uint32(lastKnownCall + 10) {
		calls = append(calls, call)
	}
	for _, call := range calls {
		for _, a := range values {
			for _, b := range values {
				args := [6]uint32{a, b, a, b}
				if got, want := verdict(t, vm, auditArch, call, args), meaning(rules, call, args); got != want {
					t.Fatalf("call %d with %#x gives %#x, want %#x", call, args, got, want)
				}
			}
		}
	}
	if got := verdict(t, vm, unix.AUDIT_ARCH_I386, unix.SYS_READ, [6]uint32{}); got != unix.SECCOMP_RET_KILL_PROCESS {
		t.Errorf("another architecture gives %#x", got)
	}
}
