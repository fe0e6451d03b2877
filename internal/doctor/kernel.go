package doctor

import (
	"fmt"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
)

// checkKernel only warns: distributions backport, so the later checks decide.
func checkKernel(release string) Check {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err != nil || major < 5 || major == 5 && minor < 15 {
		return Check{Status: Warning, Detail: "Linux " + release + " is not a version that Paddock supports", Fix: "use Linux 5.15 or later"}
	}
	return passed("Linux %s", release)
}

// abiSockets is confine.ABISockets, which exists only on Linux.
const abiSockets = 9

func checkLandlock(guest link.Ready, has backend.Features) Check {
	const sockets = "a socket that the host makes in a shown directory after the start can be reached"
	const meanwhile = "until then, keep the host's sockets out of the workspace"
	switch {
	case has.Limits.OwnKernel:
		return passed("the host's sockets lead nowhere on a kernel of the sandbox's own")
	case guest.Landlock == 0:
		return Check{
			Status: Warning, Detail: "not available, so mounts alone protect files, and " + sockets,
			Fix: "use Linux 5.19 or later, with landlock in its lsm= boot option\n" + meanwhile,
		}
	case guest.Landlock < abiSockets:
		return Check{
			Status: Warning, Detail: fmt.Sprintf("ABI %d has no rules for sockets, so %s", guest.Landlock, sockets),
			Fix: fmt.Sprintf("use a kernel with Landlock ABI %d or later\n%s", abiSockets, meanwhile),
		}
	}
	return passed("ABI %d is in force, with rules for sockets", guest.Landlock)
}

func checkCapture(guest link.Ready) Check {
	if guest.ProxyPort != 0 {
		return Check{
			Status: Warning,
			Detail: "traffic cannot be captured, so only programs that follow HTTPS_PROXY reach the network: " + guest.NoCapture,
			Fix:    "load the kernel's modules for it: sudo modprobe -a nf_tables nft_chain_nat nft_redir",
		}
	}
	return passed("DNS and TCP are captured, with no proxy variables")
}
