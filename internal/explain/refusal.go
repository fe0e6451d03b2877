package explain

import (
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
)

// Refusal says whether the policy is why a path could not be used inside, or was
// missing there. The answer is for a model, so unlike Path's it does not depend on
// whether the host has a file that the sandbox is not shown. A file that is missing
// from one of the sandbox's own directories is not denied, but the answer has a hint.
func Refusal(config view.Config, path string, write, missing bool) (answer Answer, denied bool) {
	config.Notify = nil
	found, err := view.Explain(config, path)
	// A path that cannot be followed on the host is judged as its directory is.
	for above, tries := path, 0; err != nil && above != "/" && tries < 64; tries++ {
		above = hostpath.Parent(above)
		found, err = view.Explain(config, above)
	}
	answer.Action = "read"
	if write {
		answer.Action = "write"
	}
	access := pick(found, answer.Action)
	key, _, _ := strings.Cut(access.Rule, " ")
	if err != nil || access.Allowed || access.Incidental || key == "workspace.mode" || access.Replaced && !missing {
		return Answer{}, false
	}
	answer.Reason = access.Reason
	if access.Replaced {
		answer.Fix = "if you mean a file of the host's, ask the user for --read " + text.Shell(path)
		return answer, false
	}
	answer.decidedBy(access.Rule, access.Origin)
	switch {
	case key == "files.hide" || key == "files.readonly":
		answer.Fix = "remove that rule; it beats every rule that allows"
	case key == "mounts":
		answer.Fix = "change that mount"
	case access.Guarded != "":
		answer.Fix = "allow it with --unprotect " + text.Shell(strings.TrimPrefix(access.Guarded, config.Workspace+"/"))
	case write:
		// Which directory, depends on what exists.
		answer.Fix = "allow it with --write and a directory that holds it, which paddock explain " + text.Shell(path) + " names"
	default:
		answer.Fix = "allow it with --read " + text.Shell(path) + ", or see paddock explain for that path"
	}
	return answer, true
}
