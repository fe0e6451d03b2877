package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/truststore"
)

// shell runs commands in one turn, and returns its events.
func (d *dialogue) shell(commands ...string) heardEvents {
	d.t.Helper()
	var steps []scripted.Step
	for _, command := range commands {
		steps = append(steps, scripted.Bash(command))
	}
	d.play(append(steps, scripted.Say("done"))...)
	return d.idle("end_turn")
}

func (events heardEvents) toolTexts() []string { return events.of("agent.tool_result").texts() }

// processesWith counts those that have a word among their arguments.
func processesWith(word string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); strings.Contains(string(args), word) {
			count++
		}
	}
	return count
}

func TestASessionIsGivenFilesAndHandsSomeBack(t *testing.T) {
	needSandboxes(t)
	s := newStage(t, "")
	ctx, resources := t.Context(), s.client.Beta.Sessions.Resources
	skill, err := s.client.Beta.Skills.New(ctx, anthropic.BetaSkillNewParams{
		Files: []io.Reader{namedFile("greet/SKILL.md", greetSkill), namedFile("greet/scripts/run", "#!/bin/sh\necho hello")},
	})
	must(t, err)
	const agent = `{"name":"a","model":%q,"tools":[%s],"skills":[{"type":%q,"skill_id":%q}]}`
	wantStatus(t, s.do(s.Key, "POST", "/v1/agents", fmt.Sprintf(agent, stageModel, withBuiltins, "anthropic", "xlsx")), 400, "skills[0]")
	params := s.params(s.ok("POST", "/v1/agents", fmt.Sprintf(agent, stageModel, withBuiltins, "custom", skill.ID))["id"].(string))
	first, second := s.uploadFile("first.txt", "one"), s.uploadFile("second.txt", "two")
	params.Resources = []anthropic.BetaSessionNewParamsResourceUnion{{OfFile: &anthropic.BetaManagedAgentsFileResourceParams{Type: "file", FileID: first.ID}}}
	d, other := s.talkWith(params), s.talk(withBuiltins)

	marker := "mark-" + d.id
	wantTexts(t, d.shell(
		"cat /mnt/session/uploads/"+first.ID+"; skills/greet/scripts/run",
		"echo x >/mnt/session/uploads/"+first.ID+"; echo x >skills/greet/SKILL.md",
		"echo report >/mnt/session/outputs/report.md; echo work >notes; echo home >~/notes; (exec -a "+marker+" sleep 600) & echo started",
	).toolTexts(), "onehello", "Read-only file system", "started")
	wantTexts(t, other.shell("cat notes ~/notes /mnt/session/*/* "+s.Data+"/* 2>/dev/null; printenv ANTHROPIC_API_KEY; echo end").toolTexts(), "end")
	if got := heardEvents(other.heard).toolTexts()[0]; got != "end\n" {
		t.Errorf("another session sees %q", got)
	}
	outputs, err := s.client.Beta.Files.List(ctx, anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
	if must(t, err); len(outputs.Data) != 1 || outputs.Data[0].Filename != "report.md" || outputs.Data[0].Scope.ID != d.id || s.fileContent(outputs.Data[0].ID) != "report\n" {
		t.Fatalf("got %s", outputs.RawJSON())
	}

	soon(t, "the process runs", func() bool { return processesWith(marker) > 0 })
	s.Kill()
	soon(t, "no process is left", func() bool { return processesWith(marker) == 0 })
	s.start()
	d.listen()

	added, err := resources.Add(ctx, d.id, anthropic.BetaSessionResourceAddParams{
		BetaManagedAgentsFileResourceParams: anthropic.BetaManagedAgentsFileResourceParams{Type: "file", FileID: second.ID, MountPath: anthropic.String("/workspace/in.txt")},
	})
	must(t, err)
	page, err := resources.List(ctx, d.id, anthropic.BetaSessionResourceListParams{Limit: anthropic.Int(1)})
	if must(t, err); len(page.Data) != 1 || page.Data[0].FileID != first.ID || page.NextPage == "" {
		t.Fatalf("got %s", page.RawJSON())
	}
	_, err = resources.Get(ctx, added.ID, anthropic.BetaSessionResourceGetParams{SessionID: other.id})
	wantAPIError(t, err, 404, "no resource")
	_, err = resources.Update(ctx, added.ID, anthropic.BetaSessionResourceUpdateParams{SessionID: d.id, AuthorizationToken: "a-long-token"})
	wantAPIError(t, err, 400, "only a github_repository")
	_, err = resources.Delete(ctx, page.Data[0].ID, anthropic.BetaSessionResourceDeleteParams{SessionID: d.id})
	must(t, err)
	wantTexts(t, d.shell("cat notes ~/notes in.txt; echo $(ls /mnt/session/uploads).").toolTexts(), "work\nhome\ntwoworkspace.")

	_, err = s.client.Beta.Sessions.Delete(ctx, d.id, anthropic.BetaSessionDeleteParams{})
	must(t, err)
	soon(t, "its files have gone", func() bool { return d.file("notes") == "" })
	s.wantBlobs(3) // the skill and the two uploads
}

func TestAnEnvironmentStaysUnderItsCeiling(t *testing.T) {
	needSandboxes(t)
	ca, err := truststore.NewAuthority()
	must(t, err)
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if _, password, _ := in.BasicAuth(); password == "a-repository-token" {
			http.NotFound(out, in)
		} else if strings.HasSuffix(in.URL.Path, "/info/refs") {
			out.WriteHeader(http.StatusUnauthorized)
		} else {
			_, _ = fmt.Fprint(out, "got ", strings.ToUpper(in.Header.Get("X-Key"))) // or it would be masked
		}
	}))
	site.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.Leaf(hello.ServerName) }}
	site.StartTLS()
	defer site.Close()
	port := site.URL[strings.LastIndex(site.URL, ":"):]

	s := newStage(t, "")
	must(t, s.Stop())
	s.Config += "[defaults]\npolicy = 'ceiling.toml'\n"
	s.Files = map[string]string{
		"ca.pem":       string(truststore.PEM([][]byte{ca.Certificate()})),
		"ceiling.toml": "[network]\nallow = ['a.test', 'b.test']\nca_files = ['ca.pem']\nhosts = {'a.test' = '127.0.0.1', 'b.test' = '127.0.0.1', 'c.test' = '127.0.0.1'}\n",
	}
	s.start()
	const limited = `{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":[%q]}}}`
	wantStatus(t, s.do(s.Key, "POST", "/v1/environments", fmt.Sprintf(limited, "c.test")), 400, "allowed_hosts[0]")
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	credential := s.ok("POST", "/v1/vaults/"+vault+"/credentials", `{"auth":{"type":"environment_variable","secret_name":"KEY","secret_value":"first-value",
		"networking":{"type":"limited","allowed_hosts":["a.test","b.test"]}}}`)["id"].(string)
	params := s.params(s.agent(withBuiltins))
	params.EnvironmentID, params.VaultIDs = s.ok("POST", "/v1/environments", fmt.Sprintf(limited, "a.test"))["id"].(string), []string{vault}
	params.Resources = []anthropic.BetaSessionNewParamsResourceUnion{{OfGitHubRepository: &anthropic.BetaManagedAgentsGitHubRepositoryResourceParams{
		Type: "github_repository", URL: "https://b.test" + port + "/acme/gone", AuthorizationToken: "a-repository-token",
	}}}
	d := s.talkWith(params)
	send := func(host string) string { return `curl -sS -H "X-Key: $KEY" https://` + host + port }
	own, err := url.Parse(s.URL)
	must(t, err)
	events := d.shell("echo $KEY", send("a.test"), send("b.test"), "curl -sS http://a.test:"+own.Port()+"/health")
	wantTexts(t, events.toolTexts(), "paddock", "got FIRST-VALUE", "allowed_hosts does not name it", "the server's policy does not allow it")
	if problems := events.of("session.error"); len(problems) != 1 || problems[0].Error.Type != "repository_not_found_error" {
		t.Errorf("got %s", problems)
	}
	s.ok("POST", "/v1/vaults/"+vault+"/credentials/"+credential, `{"auth":{"type":"environment_variable","secret_value":"second-value"}}`)
	wantTexts(t, d.shell(send("a.test")).toolTexts(), "got SECOND-VALUE")

	params.EnvironmentID = s.ok("POST", "/v1/environments", `{"name":"u","config":{"type":"cloud","networking":{"type":"unrestricted"}}}`)["id"].(string)
	wantTexts(t, s.talkWith(params).shell(send("b.test"), send("c.test")).toolTexts(), "got SECOND-VALUE", "the server's policy does not allow it")
	s.wantNoCopy("first-value", "second-value", "a-repository-token")
}
