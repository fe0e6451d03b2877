package e2e

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

// podStage is a stage whose sessions run on the real node.
type podStage struct {
	*stage
	node      *kubetest.Node
	namespace string
}

func newPodStage(t *testing.T, image string) *podStage {
	t.Helper()
	node := kubetest.Use(t)
	t.Parallel()
	guest, err := node.LoadGuest(binaries.Paddock)
	must(t, err)
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	s := &podStage{node: node, namespace: node.Namespace(t, false)}
	s.stage = &stage{model: model, rig: serve(t, servertest.Options{
		Config: fmt.Sprintf("[sandbox]\nbackend = 'kubernetes'\nimage = %q\n[cluster]\nlease = '5m'\n[kubernetes]\nkubeconfig = %q\nnamespace = %q\nguest_image = %q\n"+
			"warm_pods = 0\ncpu_request = '1m'\nmemory_request = '16Mi'\nstart_timeout = '%s'\n", image, node.Kubeconfig(), s.namespace, guest, kubetest.Patience) + stageConfig,
		Env: []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL}, Patience: kubetest.Patience,
	})}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return s
}

// losePod kills the keeper of the latest Pod, which leaves no time to fetch anything.
func (s *podStage) losePod() {
	s.t.Helper()
	pods := regexp.MustCompile(`a sandbox has a Pod.*\bpod\W+([a-z0-9-]+)`).FindAllStringSubmatch(s.Log(), -1)
	id, err := s.node.Kubectl("", "--namespace", s.namespace, "get", "pod", pods[len(pods)-1][1], `-o=jsonpath={.status.containerStatuses[?(@.name=="keeper")].containerID}`)
	must(s.t, err)
	_, err = s.node.Shell("ctr --namespace k8s.io tasks kill --signal KILL " + strings.TrimPrefix(id, "containerd://"))
	must(s.t, err)
}

func TestNodeASessionHasItsFilesAndIsToldWhatALostPodTook(t *testing.T) {
	s := newPodStage(t, kubetest.HostImage)
	ctx := t.Context()
	skill, err := s.client.Beta.Skills.New(ctx, anthropic.BetaSkillNewParams{
		Files: []io.Reader{namedFile("greet/SKILL.md", greetSkill), namedFile("greet/scripts/run", "#!/bin/sh\necho hello")},
	})
	must(t, err)
	agent := fmt.Sprintf(`{"name":"a","model":%q,"tools":[%s],"skills":[{"type":"custom","skill_id":%q}]}`, stageModel, withBuiltins, skill.ID)
	params := s.params(s.ok("POST", "/v1/agents", agent)["id"].(string))
	first, second := s.uploadFile("first.txt", "one\n"), s.uploadFile("second.txt", "two\n")
	params.Resources = []anthropic.BetaSessionNewParamsResourceUnion{{OfFile: &anthropic.BetaManagedAgentsFileResourceParams{
		Type: "file", FileID: first.ID, MountPath: anthropic.String("/workspace/in/first.txt"),
	}}}
	d := s.talkWith(params)

	wantTexts(t, d.shell(
		"cat in/first.txt; skills/greet/scripts/run; echo x >>in/first.txt",
		"git init -q . && echo fetched | tee kept /mnt/session/outputs/report; seq 30000",
		"wc -l /run/paddock/output/*",
	).toolTexts(), "one\nhello\n", "/run/paddock/output/", "30001 ")
	outputs, err := s.client.Beta.Files.List(ctx, anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
	if must(t, err); len(outputs.Data) != 1 || s.fileContent(outputs.Data[0].ID) != "fetched\n" {
		t.Fatalf("got %s", outputs.RawJSON())
	}

	s.ok("POST", "/v1/sessions/"+d.id+"/resources", fmt.Sprintf(`{"type":"file","file_id":%q}`, second.ID))
	script := d.play(
		scripted.Bash("cat /mnt/session/uploads/"+second.ID+" in/first.txt; echo seen >~/unfetched"),
		scripted.Bash("echo seen >draft; mv draft viewed; sleep 1000"),
		scripted.Bash("cat kept viewed in/first.txt; git status --short kept; ls ~/unfetched"), scripted.Say("done"))
	wantTexts(t, d.until("agent.tool_result").toolTexts(), "two\none\n")
	soon(t, "the next call runs", func() bool { return d.look("workspace/text?path=/workspace/viewed").Status == 200 })
	if got := lookAt[wire.WorkspaceText](d, "workspace/text?path=/workspace/viewed"); got.Text != "seen\n" {
		t.Errorf("within a turn the files view has %+v", got)
	}
	s.losePod()
	wantTexts(t, d.idle("end_turn").toolTexts(), "interrupted", "fetched\nseen\none\n?? kept\nls: cannot access")
	if d.wantFailures("workspace_changes_lost_error"); strings.Count(d.shown(script).Body, "Your sandbox was lost") != 1 {
		t.Errorf("the model has not been told once:\n%s", d.shown(script).Body)
	}
}
