package explain

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/view"
)

// Path explains reading and writing the host's file at an absolute path.
func Path(config view.Config, path string) (Report, error) {
	found, err := view.Explain(config, path)
	if err != nil {
		return Report{}, err
	}
	report := Report{Version: 1, Kind: "path", Subject: path}
	if len(found.Links) > 0 {
		report.Notes = append(report.Notes, "it leads to "+found.Path)
	}
	if !found.Exists {
		report.Notes = append(report.Notes, "it does not exist")
	}
	home, _, err := view.Locate(config.Environ)
	if err != nil {
		return Report{}, err
	}
	config.Notify = nil
	for _, action := range []string{"read", "write"} {
		access := pick(found, action)
		answer := Answer{Action: action, Allowed: access.Allowed, Reason: access.Reason}
		answer.decidedBy(access.Rule, access.Origin)
		works := func(changed *policy.Policy) bool {
			trial := config
			trial.Policy = changed
			after, err := view.Explain(trial, path)
			return err == nil && pick(after, action).Allowed
		}
		switch key, _, _ := strings.Cut(access.Rule, " "); {
		case access.Allowed:
		case key == "files.hide" || key == "files.readonly":
			answer.Fix = "remove that rule; it beats every rule that allows"
		case key == "mounts":
			answer.Fix = "change that mount"
		case key == "workspace.mode":
			answer.Fix = "to work on your own files, use --workspace direct"
		default:
			answer.suggest(config.Policy, works, pathChanges(action, path, found, config.Workspace, home)...)
			if answer.Fix == "" && !found.Exists {
				answer.Fix = "create it on the host first, and ask again"
			}
		}
		report.Answers = append(report.Answers, answer)
	}
	return report, nil
}

func pick(found view.Explanation, action string) view.Access {
	if action == "read" {
		return found.Read
	}
	return found.Write
}

// pathChanges lists what might allow an action, smallest first.
func pathChanges(action, path string, found view.Explanation, workspace, home string) [][]flag {
	short := func(path string) string {
		// At the start of a rule, ~ would stand for home.
		if rest, ok := strings.CutPrefix(path, workspace+"/"); ok && !strings.HasPrefix(rest, "~") {
			return rest
		}
		return path
	}
	var changes [][]flag
	lifts := []flag{{"--unprotect", "files.unprotect", short(path)}}
	if guarded := pick(found, action).Guarded; guarded != "" {
		lifts = append(lifts, flag{"--unprotect", "files.unprotect", short(guarded)})
		changes = append(changes, lifts[:1], lifts[1:])
	}
	// A rule cannot go through a link that a sandbox could have made, so its target is tried too.
	for _, name := range []string{path, found.Path} {
		name = nearestExisting(name)
		// Home is never a small change, and showing a directory gives a missing file no content.
		target, err := filepath.EvalSymlinks(name)
		if err != nil || hostpath.Within(home, target) || action == "read" && !found.Exists {
			continue
		}
		grant := flag{"--" + action, "files." + action, short(name)}
		changes = append(changes, []flag{grant}, []flag{grant, lifts[len(lifts)-1]})
	}
	return changes
}

func nearestExisting(path string) string {
	for {
		if _, err := os.Stat(path); err == nil || path == "/" {
			return path
		}
		path = hostpath.Parent(path)
	}
}
