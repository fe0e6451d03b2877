package conformance

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Addresses that lead to loopback in the suite's network namespace.
const (
	// publicAddress is one that the gateway takes for the internet.
	publicAddress  = "93.184.216.34"
	privateAddress = "10.1.2.3"
)

// unprivileged is the uid and gid of the passes as user. It needs no account.
const unprivileged = 54321

const (
	stageVariable       = "PADDOCK_TEST_STAGE"
	binVariable         = "PADDOCK_TEST_DIR"
	passDirVariable     = "PADDOCK_TEST_PASS_DIR"
	unavailableVariable = "PADDOCK_TEST_UNAVAILABLE"
)

var (
	// binDir holds paddock and probe, and is first on every test's PATH.
	binDir = os.Getenv(binVariable)
	// unavailable says why the pass cannot run on this machine.
	unavailable = os.Getenv(unavailableVariable)
)

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		err = runPasses()
	case "engine":
		err = hostEngine()
	case "enter":
		err = enterPass()
	default:
		status := m.Run()
		if sharedPod.stop != nil {
			_ = sharedPod.stop.Run() // its namespace is deleted anyway
		}
		os.Exit(status)
	}
	if err != nil {
		fmt.Println("conformance:", err)
		os.Exit(1)
	}
}

func runPasses() error {
	// Pdeathsig goes by the thread that started the child.
	runtime.LockOSThread()
	chosen, err := chosenPasses(os.Getenv("PADDOCK_TEST_BACKEND"), os.Getenv("PADDOCK_TEST_USER"))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "paddock-conformance-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := build(dir); err != nil {
		return err
	}
	var failures []error
	for _, p := range chosen {
		// testreport reads these two lines.
		fmt.Printf("conformance: begin %s\n", p)
		began := time.Now()
		if err := p.run(dir); err != nil {
			failures = append(failures, fmt.Errorf("the pass %s failed: %w", p, err))
		}
		fmt.Printf("conformance: end after %.0f s\n", time.Since(began).Seconds())
	}
	return errors.Join(failures...)
}

// run runs the suite again as the pass, or else skips one test to say why not.
func (p pass) run(dir string) error {
	own := filepath.Join(dir, p.name+"-"+p.user)
	if err := errors.Join(os.Mkdir(own, 0o755), os.Chmod(own, 0o755)); err != nil {
		return err
	}
	defer removeCgroups(own)
	if p.user == "user" && os.Getuid() == 0 {
		if err := os.Chown(own, unprivileged, unprivileged); err != nil {
			return err
		}
	}
	suite := func(stage string, flags ...string) *exec.Cmd {
		// The go command's own files are out of an unprivileged user's reach.
		args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
			return strings.HasPrefix(arg, "-test.testlogfile") || strings.HasPrefix(arg, "-test.gocoverdir")
		})
		cmd := exec.Command(filepath.Join(dir, "suite"), append(args, flags...)...)
		cmd.Env = append(os.Environ(), stageVariable+"="+stage, passVariable+"="+p.String(), passDirVariable+"="+own, binVariable+"="+filepath.Join(dir, "bin"))
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = "/", os.Stdout, os.Stderr, ownNetwork()
		return cmd
	}
	reason := p.lacks()
	if reason == "" {
		cmd := suite("enter")
		switch p.backend() {
		case "container":
			cmd = suite("engine")
			cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNS | unix.CLONE_NEWPID
		case "vm":
			// An emulated boot takes a whole core, and more at once only time out.
			cmd = suite("enter", fmt.Sprint("-test.parallel=", runtime.GOMAXPROCS(0)))
		case "kubernetes":
			env, remove, err := preparePods(filepath.Join(dir, "bin"), own)
			if err != nil {
				return err
			}
			defer remove()
			// It stays in the node's network namespace. Most of its tests wait for their turn.
			cmd = suite("enter", "-test.parallel=100")
			cmd.Env, cmd.SysProcAttr.Cloneflags = append(cmd.Env, env...), 0
		}
		err := cmd.Run()
		var exit *exec.ExitError
		if err == nil || errors.As(err, &exit) && exit.ExitCode() != statusRestricted {
			return err
		}
		reason = "needs namespaces, which this machine restricts; paddock doctor says how to allow them"
	}
	cmd := suite("tests", "-test.run=^TestPassIsWhatItSays$")
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, unavailableVariable+"=the whole pass "+reason), nil
	return cmd.Run()
}

func build(dir string) error {
	bin := filepath.Join(dir, "bin")
	cmd := exec.Command("go", "build", "-o", bin+"/", "../../cmd/paddock", "./probe")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	copies := map[string]string{filepath.Join(dir, "suite"): "/proc/self/exe"}
	if given := os.Getenv("PADDOCK_TEST_BIN"); given != "" {
		copies[filepath.Join(bin, "paddock")] = given
	}
	for to, from := range copies {
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if err := os.WriteFile(to, data, 0o755); err != nil {
			return err
		}
	}
	if err := copyPiTree(filepath.Join(dir, "tree")); err != nil {
		return err
	}
	// Whatever the umask, the unprivileged pass must be able to run them.
	return filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o755))
	})
}

func ownNetwork() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return attr
}

// statusRestricted is how a pass says that its namespace is of no use.
const statusRestricted = 77

// enterPass sets up the network, becomes the pass's user, and runs the tests.
func enterPass() error {
	runtime.LockOSThread()
	if err := addAddresses(); errors.Is(err, os.ErrPermission) {
		os.Exit(statusRestricted)
	} else if err != nil {
		return err
	}
	err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	if current.user == "user" && os.Getuid() == 0 {
		err = errors.Join(err, syscall.Setgroups(nil), syscall.Setgid(unprivileged), syscall.Setuid(unprivileged))
	}
	// A change of user has cleared it.
	err = errors.Join(err, unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0))
	if err = errors.Join(err, os.Setenv(stageVariable, "tests")); err != nil {
		return err
	}
	unix.Umask(0o022)
	// A signal that is ignored, as under nohup, would stay so in every test. One that
	// is caught has its default action after the exec.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGPIPE, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	return unix.Exec(os.Args[0], os.Args, os.Environ())
}

func addAddresses() error {
	if current.name == "kubernetes" {
		return nil // other tests share its namespace, and the node's addresses are private ones
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	set := func(name string, request uint, fill func(*unix.Ifreq) error) error {
		ifreq, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		return errors.Join(fill(ifreq), unix.IoctlIfreq(fd, request, ifreq))
	}
	err = set("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) error { r.SetUint16(unix.IFF_UP); return nil })
	// On loopback a whole subnet is local, so the addresses that tests use are
	// served here without being the host's own.
	for i, address := range []string{publicAddress, privateAddress} {
		neighbour := netip.MustParseAddr(address).Next().AsSlice()
		err = errors.Join(err, set(fmt.Sprint("lo:", i), unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(neighbour) }))
	}
	return err
}
