package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestFallbackAcrossRuntimes(t *testing.T) {
	t.Parallel()
	judge := startReviewModel(t)
	newHarnessStage(t, judge.config, "").scenes(map[string]func(*testing.T, *stage){
		"a harness goes on, and one that cannot enforce the policy is skipped": func(t *testing.T, s *stage) {
			if _, err := exec.LookPath(codex.program); err != nil {
				t.Skip("codex is not installed")
			}
			const noFetch = `{"type":"agent_toolset_20260401","configs":[{"name":"web_fetch","enabled":false}]}`
			missing := `{"runtime":` + acpRuntime("no-such-agent") + `}`
			d := s.talkWith(s.chained(missing+`,{"model":"openai/stage","runtime":"codex"}`, noFetch))
			script := d.play(scripted.Bash("echo ran >> count; echo result-$((6*7))"), failsWith(401), codex.shell("echo next >> count; echo result-$((7*8))"))
			events := d.idle("end_turn")
			events.wantEntries(t, 0, 0, 2, 2)
			wantTexts(t, events.attempts(), "builtin authentication", "acp skipped tools: the runtime acp cannot enforce")
			if told := s.shown(script); d.counted() != "ran\nnext\n" || told.Model != "stage" || !strings.Contains(told.Body, "result-42") {
				t.Errorf("the tool wrote %q, and codex was told %q", d.counted(), saidBy("user", told))
			}
			script = d.play()
			d.idle("end_turn").wantEntries(t, 0)
			wantTexts(t, saidBy("tool", s.shown(script)), "result-42", "result-56")
			d.wantWhole()
		},
		"the built-in loop goes on, and the harness hears of it": func(t *testing.T, s *stage) {
			d := s.talkWith(s.params(s.agentIn(claudeCode, withAuto, `,"fallbacks":[{"model":"openai/stage","runtime":"builtin"}]`)))
			script := d.play(scripted.Think("hmm"), claudeCode.shell("echo ran >> count; echo result-$((6*7))"), claudeCode.shell("echo to-deny >> count"),
				failsWith(529), failsWith(529), failsWith(529), scripted.Bash("echo next >> count; echo "+d.id+"-$((7*8))"))
			events := d.idle("end_turn")
			events.wantEntries(t, 0, 0, 0, 0, 0, 1, 1)
			wantTexts(t, events.verdicts(), "allow auto allow", "deny auto deny high_risk", "allow auto allow")
			wantTexts(t, events.attempts(), slices.Repeat([]string{"claude-code overloaded"}, 3)...)
			wantTexts(t, saidBy("tool", s.shown(script)), "result-42", "The reviewer denied", "-56")
			d.send(userText("And then?"))
			d.idle("end_turn").wantEntries(t, 0)
			if told := s.shown(script); d.counted() != "ran\nnext\n" || told.Model != stageModel || !strings.Contains(told.Body, d.id+"-56") {
				t.Errorf("the tools wrote %q, and the harness was told %q", d.counted(), saidBy("user", told))
			}
			d.wantWhole()
		},
		"a harness that cannot start is left": func(t *testing.T, s *stage) {
			h := outsideHarness{program: "sh", runtime: acpRuntime("no-such-agent"), model: stageModel}
			d := s.talkWith(s.params(s.agentIn(h, withBuiltins, `,"fallbacks":[{"runtime":"builtin"}]`)))
			d.play()
			events := d.idle("end_turn")
			events.wantEntries(t, 1)
			wantTexts(t, events.attempts(), "acp runtime the runtime acp needs the program")
			wantStatus(t, s.do(s.Key, "POST", "/v1/agents", `{"name":"a","model":"claude-stage","fallbacks":[{"runtime":"codex"}]}`), 400, "fallbacks[0].model: the runtime codex cannot use")
		},
	})
}
