package e2e

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/servertest"
)

func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "..", name))
	must(t, err)
	return string(data)
}

func TestItServesWithNoConfiguration(t *testing.T) {
	t.Parallel()
	keepOnSQLite(t)
	r := prepare(t, servertest.Options{})
	cmd := r.Command("serve", "--listen", "127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	defer func() {
		must(t, cmd.Process.Signal(syscall.SIGINT))
		must(t, cmd.Wait())
	}()
	lines := bufio.NewScanner(out)
	for _, into := range []*string{&r.Key, &r.URL} {
		lines.Scan()
		*into = lines.Text()[strings.LastIndex(lines.Text(), " ")+1:]
	}
	wantStatus(t, r.do(r.Key, "GET", "/v1/paddock/me", ""), 200, `"role":"admin"`)

	r.Data = filepath.Join(r.Home, ".local/state/paddock/server")
	for name, mode := range map[string]os.FileMode{".": 0o700, "paddockd.db": 0o600, "paddockd.db-wal": 0o600} {
		if info, err := os.Stat(filepath.Join(r.Data, name)); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: got %v, %v", name, info, err)
		}
	}
	r.wantRefusal("another paddockd is using it", "serve", "--listen", "127.0.0.1:0")
}

func TestABadStartIsRefused(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	r := prepare(t, servertest.Options{})
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		r.wantRefusal("tls.ended_by_proxy", "serve", "--listen", address)
	}
	r.wantRefusal("an address and a port", "serve", "--listen", "7420")
	r.wantRefusal("address already in use", "serve", "--listen", taken.Addr().String())
	if r.Installation == nil { // or the flag comes again, with a file
		r.wantRefusal("--config is empty", "serve", "--config", "")
	}
	for text, want := range map[string]string{
		"[limit]": "did you mean limits?",
		"tls = {cert_file = 'none', key_file = 'none'}": "cannot use the certificate",
	} {
		r.Config = text
		r.wantRefusal(want, "serve", "--listen", "127.0.0.1:0")
	}
	r.Config = ""
	if r.start(); r.Key == "" {
		t.Error("a start that failed has used up the first key")
	}
}

// selfSigned returns a certificate for 127.0.0.1 and its key in one text, and a client that trusts only that.
func selfSigned(t *testing.T) (string, *http.Client) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pair)
	return string(pair), &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
}

func TestTLSTakesUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	old, trustsOld := selfSigned(t)
	renewed, trustsRenewed := selfSigned(t)
	r := serve(t, servertest.Options{Config: "tls = {cert_file = 'pair', key_file = 'pair'}", Files: map[string]string{"pair": old}})
	answers := func(client *http.Client) bool {
		request, err := http.NewRequest("POST", r.URL+"/v1/paddock/keys", strings.NewReader("{}"))
		must(t, err)
		request.Header.Set("X-Api-Key", r.Key)
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == 200 && response.ProtoMajor == 2
	}
	for i, step := range []struct {
		file         string
		works, fails *http.Client
	}{{old, trustsOld, trustsRenewed}, {"half written", trustsOld, trustsRenewed}, {renewed, trustsRenewed, trustsOld}} {
		must(t, os.WriteFile(r.Dir+"/pair", []byte(step.file), 0o600))
		must(t, os.Chtimes(r.Dir+"/pair", time.Time{}, time.Unix(int64(i+1), 0)))
		if !answers(step.works) || answers(step.fails) {
			t.Errorf("step %d: the wrong certificate is served", i)
		}
	}
}

func TestRequestsAreLoggedAndCounted(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{Config: "log.level = 'debug'"})
	key := r.key("tenant7", "admin")
	wantStatus(t, r.do("", "GET", "/health", ""), 200, `{"status":"ok"}`)
	made := r.do(key, "POST", "/v1/paddock/keys?beta=in-the-query", `{"name": "in the body"}`)
	wantStatus(t, r.do(key, "BREW", "/v1/tenant7", ""), 404, "not_found_error")
	wantStatus(t, r.do("", "GET", "/tenant7", ""), 404, "not_found_error")
	metrics := r.do("", "GET", "/metrics", "")
	for _, line := range []string{
		`paddockd_http_requests_total{route="POST /v1/paddock/keys",status="200"} 1`, `paddockd_http_requests_total{route="unknown",status="404"} 2`,
		`paddockd_http_request_duration_seconds_count{route="GET /health"} 1`, "paddockd_http_streams 0", "go_goroutines",
	} {
		wantStatus(t, metrics, 200, line)
	}
	if strings.Contains(metrics.Body, "tenant7") || strings.Contains(metrics.Body, "BREW") {
		t.Errorf("a client's words are in the metrics:\n%s", metrics.Body)
	}
	must(t, r.Stop())
	found := false
	for line := range strings.Lines(r.Log()) {
		var record map[string]any
		if json.Unmarshal([]byte(line), &record) != nil || regexp.MustCompile("pdk_|in the body|in-the-query").MatchString(line) {
			t.Errorf("the log has %s", line)
		}
		found = found || record["request_id"] == made.Header.Get("Request-Id") && record["workspace"] == "tenant7" && record["status"] == 200.0
	}
	if !found {
		t.Error("the request is not in the log")
	}
}

func TestAClientThatSendsNothingIsDropped(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{Config: "limits.stall = '1s'"})
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(25*time.Second)))
	_, err = io.ReadAll(conn)
	must(t, err)
}

func TestTheManualsConfigurationLoads(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "paddockd.toml")
	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(repositoryFile(t, "docs/server.md"))[1]
	must(t, os.WriteFile(path, []byte(example), 0o600))
	_, err := config.Load(path)
	must(t, err)
}

func TestTheSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip("needs systemd-analyze")
	}
	args := []string{"verify"}
	for _, name := range []string{"paddockd.service", "paddockd-worker.service"} {
		path := filepath.Join(t.TempDir(), name)
		unit := strings.ReplaceAll(repositoryFile(t, "packaging/"+name), "/usr/local/bin/paddockd", binaries.Paddockd)
		must(t, os.WriteFile(path, []byte(unit), 0o644))
		args = append(args, path)
	}
	// It only warns of a key or a value that it does not know.
	if out, err := exec.Command("systemd-analyze", args...).CombinedOutput(); err != nil || strings.Contains(string(out), "paddockd") {
		t.Errorf("got %v\n%s", err, out)
	}
}
