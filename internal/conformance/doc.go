// Package conformance holds every back end to what Paddock promises. Its tests
// drive the real binary, as a user would, against real sandboxes.
//
// # Passes
//
// A pass is a back end and a user. For each, the suite runs itself again in a
// network namespace of its own, so nothing that it sends can leave. The back end
// is named in each test's user configuration, with image = "host" for containers.
//
//	native   as root and as user
//	docker   as root and as user, with a daemon of its own
//	podman   as root and as user (rootless), with a store of its own
//	vm       as root: the cloud kernel and virtiofs, emulated
//	vm-9p    as user: the generic kernel and 9p, emulated
//
// The pass kubernetes runs as root, beside the node of package kubetest.
//
// make test runs the native passes, make test-kubernetes that one, and make
// test-backends the others. To choose:
//
//	PADDOCK_TEST_BACKEND=docker,vm PADDOCK_TEST_USER=root go test -run Ports ./internal/conformance
//
// PADDOCK_TEST_BIN names a binary to test in place of a fresh build, and
// PADDOCK_TEST_KERNELS the directory that .ci/kernels has filled, if it is not
// /opt/paddock-ci/kernels. The engines' passes, and those as root, need root. A
// pass that lacks a part is skipped, and says what it needs.
//
// An engine's pass has its own processes, /run and /dev/shm, and private copies of
// /etc and /var/lib. It never sees the machine's engine, and leaves nothing
// running even if it is killed. Its store holds one image, busyboxImage. The
// worlds of a VM pass share Paddock's cache directory, unless they call ownCache.
//
// # Which tests run where
//
// A test begins with newWorld, which takes its kind:
//
//	newWorld(t)              core: every pass
//	newWorld(t, anyShare)    every pass but vm-9p: how files are shared cannot affect it
//	newWorld(t, detail)      native, and each engine as user
//	newWorld(t, manyStarts)  native: too slow elsewhere
//	newWorld(t, outside)     native, without -race: it waits for an agent or a toolchain
//	newWorld(t, hostSide)    native: no back end can affect it
//
// Kinds only save time: PADDOCK_TEST_FULL=1 runs them all on every pass. Where a
// test makes no sense on a back end, it calls w.only or w.except, and where back
// ends rightly differ it asks w.on or w.restoresCovers. A test that is left out
// either way is a skip to go test. make's summary counts it apart, as neither a
// skip nor a pass. w.shell lets many scripts share one boot, and w.running counts
// a sandbox's processes where the host cannot see them.
//
// # Pods
//
// A Pod cannot see the host's files, and takes half a minute to start under emulation.
// So the kubernetes pass runs only the tests that add one of these to their kind:
//
//	sharesPod   every sandbox is a command in one lasting Pod, and w.write writes there
//	ownPod      every sandbox is a Pod, with --workspace none unless the test says otherwise
//
// It drives a paddock that is built with the tag kubernetes. The guest is the plain one.
package conformance
