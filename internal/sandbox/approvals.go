package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// AskOn shows later questions on a terminal.
func (s *Sandbox) AskOn(terminal approval.Terminal) { s.broker.SetTerminal(terminal) }

// approvalsProgram returns approvals.command as an absolute path, or as a name to
// look for on PATH.
func (s *Sandbox) approvalsProgram() (string, error) {
	setting := s.config.Policy.Approvals.Command
	program := s.config.Policy.Approvals.Words()[0]
	for _, path := range reviewerFiles(s.config.Policy.Approvals.Words()) {
		if _, err := os.Stat(path); err != nil { // the sandbox might make it
			return "", fmt.Errorf("%s: approvals.command names %s, which cannot be found\n"+
				"give an absolute path, with no ~ and no variable", text.Escape(setting.Origin.String()), text.Escape(path))
		}
	}
	if !strings.Contains(program, "/") {
		return program, nil
	}
	if rest, ok := strings.CutPrefix(program, "~/"); ok {
		program = filepath.Join(state.Getenv(s.config.Environ)("HOME"), rest)
	} else if !filepath.IsAbs(program) {
		program = filepath.Join(s.config.Workspace, program)
	}
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return "", fmt.Errorf("%s: approvals.command names %s, which is not an executable file\n"+
			"correct the path; it takes no arguments, unless it starts with paddockd, found on PATH", text.Escape(setting.Origin.String()), text.Escape(program))
	}
	return program, nil
}

// reviewerFiles returns the configuration and the data directory that the arguments of paddockd name.
// They say who judges, and where a credential goes.
func reviewerFiles(words []string) (paths []string) {
	for i, word := range words {
		flag, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		if (flag == "--config" || flag == "--data") && value != "" {
			paths = append(paths, filepath.Join("/", value)) // where the command runs
		}
	}
	return paths
}

// hostPrograms returns the files that the policy runs on the host, and those that direct its reviewer.
func (s *Sandbox) hostPrograms(approver string) []string {
	programs := []string{approver}
	if !filepath.IsAbs(approver) {
		programs = hostcmd.Programs(s.config.Environ, approver)
	}
	programs = append(programs, reviewerFiles(s.config.Policy.Approvals.Words())...)
	for _, secret := range s.config.Policy.Secrets {
		if from := secret.Value.From; from.Kind == policy.FromCommand {
			programs = append(programs, hostcmd.Programs(s.config.Environ, from.Ref)...)
		}
	}
	return programs
}

func (s *Sandbox) newBroker(program string) *approval.Broker {
	workspace, dirs := s.view.Plan.Workspace, s.config.Dirs
	config := approval.Config{
		Sandbox: s.config.Name, Workspace: workspace, Timeout: s.view.Effective.Approvals.Timeout.Value,
		Watched: func() bool { return s.config.Dir != "" && approval.Watched(dirs) },
		Save:    func(q approval.Question) error { return s.config.Save(q.Rule()) },
		Settled: func(q approval.Question, outcome approval.Outcome) {
			event := audit.Event{Kind: audit.Approval, Result: audit.Denied, Target: q.Target(), Reason: outcome.By}
			if outcome.Answer != "" {
				event.Reason = answered(outcome)
			}
			if outcome.Reason != "" {
				event.Reason += ": " + outcome.Reason
			}
			if outcome.Allowed() {
				event.Result = audit.Allowed
			}
			s.record(event)
		},
		Deferred: func(q approval.Question, reason string) {
			s.record(audit.Event{Kind: audit.Approval, Result: audit.Deferred, Target: q.Target(), Reason: "the approvals command left it to a person: " + reason})
		},
		Notify: s.notify,
	}
	if program != "" {
		args := append([]string{program}, s.config.Policy.Approvals.Words()[1:]...)
		config.Program = approval.Program(hostcmd.Runner{Environ: s.config.Environ, Writable: s.view.Writable}, args)
	}
	return approval.New(config)
}

// BeginTurn tells the approvals command what the user has asked for, less any real secret.
func (s *Sandbox) BeginTurn(asked string) {
	if s.config.Policy.Approvals.Command.Value != "" {
		s.broker.BeginTurn(s.Redact(asked))
	}
}

// EndTurn withdraws the approvals that were for a turn, with their connections.
func (s *Sandbox) EndTurn() {
	rules := s.broker.EndTurn()
	s.gateway.EndApproved(func(host string, port uint16) bool {
		return slices.Contains(rules, approval.Question{Host: host, Port: port}.Rule())
	})
	for _, rule := range rules {
		s.RecordChange("withdraw the approval of "+rule, "its turn has ended")
	}
}

// RecordHostCommand logs a person's answer on a command that was to run outside the sandbox.
func (s *Sandbox) RecordHostCommand(command string, allowed bool, by string) {
	event := audit.Event{Kind: audit.Approval, Result: audit.Denied, Target: "on the host: " + command, Reason: by}
	if allowed {
		event.Result = audit.Allowed
	}
	s.record(event)
}

func answered(outcome approval.Outcome) string {
	return fmt.Sprintf("the answer from %s was %q", outcome.By, outcome.Answer)
}

// ask holds a connection until its question is settled.
func (s *Sandbox) ask(host string, port uint16, denial policy.Verdict) policy.Verdict {
	outcome := s.broker.Ask(host, port)
	switch {
	case outcome.Allowed():
		return policy.Verdict{Allowed: true, Rule: "approval " + string(outcome.Answer), Origin: policy.Origin{Layer: "approval", Source: outcome.By}}
	case outcome.Answer == approval.Deny:
		denial.Rule, denial.Origin = "approval deny", policy.Origin{Layer: "approval", Source: outcome.By}
		denial.Reason += ", and " + answered(outcome)
	case !outcome.Unasked():
		denial.Reason += ", and " + s.Redact(outcome.By)
	}
	return denial
}
