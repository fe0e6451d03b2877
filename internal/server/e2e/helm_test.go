package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
	"github.com/paddock/paddock/internal/truststore"
)

func TestNodeTheChartChecksItsValues(t *testing.T) {
	r := newRelease(t)
	for values, want := range map[string]string{
		`image: ""`:                  "image: name your build",
		`replica: 3`:                 "'replica' not allowed",
		`sandboxes: {network: open}`: "/sandboxes/network",
		`sandboxes: {namespace: ` + r.namespace + `}`: "holds the server's secrets",
		`secrets: {tls: ""}`:                          "in the clear",
		`secrets: {masterKey: ""}`:                    "secrets.masterKey",
		`storageClaim: shared`:                        "set one of",
		`config: {storage: {url: /srv}}`:              "storageClaim",
		`config: {database: {url: "postgres://"}}`:    "use secrets.database",
		`config: {kubernetes: {network: capture}}`:    "use sandboxes.network",
		`files: {paddockd.toml: ""}`:                  "paddockd.toml",
	} {
		if _, err := r.helm("template", values, "--kube-version=1.34.0"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}

	// The API server takes every option that the other tests leave out.
	r.install(`
replicas: 0
secrets: {tls: "", env: [models]}
tlsEndedByProxy: true
config: {storage: {url: null}}
storageClaim: shared
imagePullSecrets: [registry]
disruptionBudget: {maxUnavailable: 25%}
service: {type: NodePort, port: 443, annotations: {a: b}}
allowFrom: [{namespaceSelector: {matchLabels: {a: b}}}]
serviceAccountAnnotations: {a: b}
podAnnotations: {a: b}
podLabels: {a: "1"}
nodeSelector: {a: b}
tolerations: [{key: a, operator: Exists}]
affinity: {nodeAffinity: {}}
priorityClassName: high`)
	wantTexts(t, []string{r.kubectl(r.namespace, "get", "configmap", "paddockd", `--output=jsonpath={.data.paddockd\.toml}`)}, "[storage]\n\"url\" = \"/var/lib/storage\"\n\n[tls]\n\"ended_by_proxy\" = true")
	r.wantRights(r.sandboxes, "leases.coordination.k8s.io [] [] [create list update delete]", "networkpolicies.networking.k8s.io [] [] [list]", "pods [] [] [create list watch delete]", "pods/exec [] [] [create get]")
	r.wantRights(r.namespace)
	r.wantRights("kube-system")
}

// wantRights checks what the server may do that an account with no role may not.
func (r *release) wantRights(namespace string, want ...string) {
	r.t.Helper()
	rights := func(as string) (all []string) {
		for line := range strings.Lines(r.kubectl(namespace, "auth", "can-i", "--list", as)) {
			all = append(all, strings.Join(strings.Fields(line), " "))
		}
		return slices.Sorted(slices.Values(all))
	}
	anyones := rights(r.asServer() + "-other")
	if got := slices.DeleteFunc(rights(r.asServer()), func(right string) bool { return slices.Contains(anyones, right) }); !slices.Equal(got, want) {
		r.t.Errorf("in %s the server may do %q, want %q", namespace, got, want)
	}
}

// wantOnlyPlainPods asks, with a dry run, for Pods that the privileged level would allow.
func (r *release) wantOnlyPlainPods() {
	r.t.Helper()
	const plain = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"automountServiceAccountToken": false, "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": "c", "image": "i", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]}}}]}}`
	try := func(old, replacement string) string {
		_, err := r.Kubectl(strings.Replace(plain, old, replacement, 1), "--namespace", r.sandboxes, r.asServer(), "create", "--dry-run=server", "--validate=false", "--filename=-")
		return fmt.Sprint(err)
	}
	r.await("the policy is in force", func() bool {
		return strings.Contains(try(`"spec": {`, `"spec": {"hostPID": true,`), "its node's namespaces")
	})
	for _, c := range [][3]string{
		{"", "", "<nil>"},
		{`"spec": {`, `"spec": {"hostNetwork": true,`, "its node's namespaces"},
		{`"spec": {`, `"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/srv"}}],`, "only emptyDir"},
		{`"spec": {`, `"spec": {"initContainers": [{"name": "d", "image": "i"}],`, "no privilege"},
		{"NET_ADMIN", "SYS_MODULE", "no privilege"},
		{"RuntimeDefault", "Unconfined", "own profiles"},
		{`"image": "i",`, `"image": "i", "readinessProbe": {"tcpSocket": {"port": 1}},`, "no probe"},
	} {
		if got := try(c[0], c[1]); !strings.Contains(got, c[2]) {
			r.t.Errorf("with %s: got %s, want %q", c[1], got, c[2])
		}
	}
}

func newModel(t *testing.T) *scripted.Chat {
	t.Helper()
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	return model
}

// serveCodeAndEcho serves acme/code.git to the holder of a token, and echoes X-Key elsewhere. It returns ":PORT".
func serveCodeAndEcho(t *testing.T, ca *truststore.Authority) string {
	t.Helper()
	git := exec.Command("sh", "-ec", `git init -q work; cd work; echo cloned >file; git add file
		git -c user.name=a -c user.email=a@a.test commit -qm first; git clone -q --bare . ../acme/code.git; git --exec-path`)
	git.Dir, git.Env = t.TempDir(), []string{"PATH=/usr/bin:/bin"}
	programs, err := git.Output()
	must(t, err)
	backend := &cgi.Handler{Path: strings.TrimSpace(string(programs)) + "/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=" + git.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		switch _, password, _ := in.BasicAuth(); {
		case password == "a-repository-token":
			backend.ServeHTTP(out, in)
		case in.URL.Path != "/":
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = fmt.Fprint(out, "got ", strings.ToUpper(in.Header.Get("X-Key"))) // or it would be masked
		}
	}))
	site.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.Leaf(hello.ServerName) }}
	site.StartTLS()
	t.Cleanup(site.Close)
	return site.URL[strings.LastIndex(site.URL, ":"):]
}

// The server is outside the cluster, and the network is capture.
func TestNodeTheChartsAccountRunsSessionsAndNoOtherPods(t *testing.T) {
	r := newRelease(t)
	r.install("replicas: 0\nsandboxes: {network: capture}")
	r.wantOnlyPlainPods()
	guest, err := r.LoadGuest(binaries.Paddock)
	must(t, err)
	ca, err := truststore.NewAuthority()
	must(t, err)
	port, model := serveCodeAndEcho(t, ca), newModel(t)
	s := &stage{model: model, rig: serve(t, servertest.Options{
		Patience: 2 * kubetest.Patience,
		Config: fmt.Sprintf("[sandbox]\nbackend = 'kubernetes'\nimage = %q\n[cluster]\nlease = '2m'\n[defaults]\npolicy = 'ceiling.toml'\n"+
			"[kubernetes]\nkubeconfig = 'kubeconfig'\nnamespace = %q\nguest_image = %q\nwarm_pods = 0\ncpu_request = '1m'\nmemory_request = '16Mi'\nstart_timeout = '15m'\n",
			kubetest.HostImage, r.sandboxes, guest) + stageConfig,
		Env: []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
		Files: map[string]string{
			"kubeconfig": r.kubeconfig(), "ca.pem": string(truststore.PEM([][]byte{ca.Certificate()})),
			"ceiling.toml": "[network]\nallow = ['a.test', 'b.test']\nca_files = ['ca.pem']\nhosts = {'a.test' = '127.0.0.1', 'b.test' = '127.0.0.1'}\n",
		},
	})}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":["a.test"]}}}`)["id"].(string)
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials", `{"auth":{"type":"environment_variable","secret_name":"KEY","secret_value":"real-value","networking":{"type":"limited","allowed_hosts":["a.test"]}}}`)
	params := s.params(s.agent(withBuiltins))
	params.VaultIDs, params.Resources = []string{vault}, []anthropic.BetaSessionNewParamsResourceUnion{{OfGitHubRepository: &anthropic.BetaManagedAgentsGitHubRepositoryResourceParams{
		Type: "github_repository", URL: "https://b.test" + port + "/acme/code.git", AuthorizationToken: "a-repository-token",
	}}}
	send := func(host string) string { return `curl -sS -H "X-Key: $KEY" https://` + host + port }
	wantTexts(t, s.talkWith(params).shell("cd code; cat file; git log --format=%s; echo $KEY", send("a.test"), send("b.test")).toolTexts(),
		"cloned\nfirst\npaddock", "got REAL-VALUE", "allowed_hosts does not name it")
	must(t, s.Stop())
	r.await("no Pod is left", func() bool { return r.kubectl(r.sandboxes, "get", "pods,leases", "--output=name") == "" })
}

// The server is in the cluster, on PostgreSQL and S3, and the network is proxy.
func TestNodeTheChartInstallsAServerThatRunsASession(t *testing.T) {
	r := newRelease(t)
	fromPod := strings.NewReplacer("127.0.0.1", kubetest.HostAddress).Replace
	model, storage := newModel(t), objectstest.S3(t)
	ca, err := truststore.NewAuthority()
	must(t, err)
	leaf, err := ca.Leaf("paddockd.test")
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	must(t, err)
	trust := &tls.Config{ServerName: "paddockd.test", RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(truststore.PEM([][]byte{ca.Certificate()}))

	r.kubectl("default", "label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.secret("tls", map[string]string{"tls.crt": string(truststore.PEM(leaf.Certificate)), "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))})
	r.secret("database", map[string]string{"url": fromPod(pgtest.URL(t))})
	r.secret("master", map[string]string{"master.key": servertest.NewMasterKey()})
	r.secret("env", map[string]string{
		"ANTHROPIC_API_KEY": "scripted", "ANTHROPIC_BASE_URL": fromPod(model.AnthropicURL),
		"AWS_ACCESS_KEY_ID": objectstest.AccessKey, "AWS_SECRET_ACCESS_KEY": objectstest.SecretKey,
	})
	server, guest := r.build()
	r.install(fmt.Sprintf(`
image: %s
guestImage: %s
replicas: 1
secrets: {env: [env]}
files: {ceiling.toml: "[env.set]\nFROM = 'the ceiling'\n"}
config:
  storage: {url: %q, endpoint: %q, region: %q}
  defaults: {policy: ceiling.toml}
  cluster: {lease: 2m}
  kubernetes: {warm_pods: 0, cpu_request: 1m, memory_request: 16Mi, start_timeout: 15m}
  models: {catalog: {%s: {context: 1000000, price: {input: 0.5, output: 10}}}}`,
		server, guest, storage.URL, fromPod(storage.Endpoint), storage.Region, stageModel))
	r.kubectl("default", "label", "namespace", r.sandboxes, kubetest.EnforceLabel+"=true")
	t.Cleanup(func() {
		if t.Failed() {
			log, err := r.Kubectl("", "--namespace", r.namespace, "logs", "deployment/paddockd", "--tail=40")
			t.Log(log, err, r.kubectl(r.namespace, "get", "events"))
		}
	})
	r.await("the server is ready", func() bool {
		if ended := r.kubectl(r.namespace, "get", "pods", "--output=jsonpath={..lastState.terminated}"); ended != "" {
			t.Fatalf("the server has ended: %s", ended)
		}
		return r.kubectl(r.namespace, "get", "poddisruptionbudget", "paddockd", "--output=jsonpath={.status.currentHealthy}") == "1"
	})

	inCluster := &servertest.Server{Options: servertest.Options{Patience: 2 * kubetest.Patience}, URL: r.forward(trust)}
	inCluster.Key = r.kubectl(r.namespace, "exec", "deployment/paddockd", "--", "paddockd", "keys", "create", "--role", "admin")
	s := &stage{model: model, rig: &rig{Server: inCluster, t: t, client: inCluster.Client(inCluster.Key)}}
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	d := s.talkWith(s.params(s.agent(withBuiltins)))
	wantTexts(t, d.shell(
		`echo $FROM $(id -un) $(env | grep -cE 'ANTHROPIC|AWS|postgres|KUBERNETES'); stat -c %a . ~; echo report >/mnt/session/outputs/report`,
		"curl -sSk https://"+kubetest.ServiceAddress+"/version",
	).toolTexts(), "the ceiling agent 0\n755\n755\n", "denied "+kubetest.ServiceAddress)
	outputs, err := s.client.Beta.Files.List(t.Context(), anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
	if must(t, err); len(outputs.Data) != 1 || s.fileContent(outputs.Data[0].ID) != "report\n" || len(storage.Sizes(t, "")) == 0 {
		t.Errorf("got %s, and the storage has %v", outputs.RawJSON(), storage.Sizes(t, ""))
	}
	if level := r.kubectl("default", "get", "namespace", r.sandboxes, `--output=jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`); level != "restricted" {
		t.Errorf("the sandboxes' namespace is at the level %q", level)
	}

	// A replica that is asked to stop takes its Pods along.
	r.kubectl(r.namespace, "scale", "deployment/paddockd", "--replicas=0")
	r.await("no Pod is left", func() bool { return r.kubectl(r.sandboxes, "get", "pods,leases", "--output=name") == "" })
}
