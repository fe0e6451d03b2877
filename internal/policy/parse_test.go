package policy

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/text"
)

const everyKey = `[files]
read = ["~/notes"]
write = ["~/scratch"]
readonly = ["deploy"]
hide = [
  "secrets", # why
  'certs/*.pem',
]
unprotect = [".env"]
[network]
mode = "open"
allow = ["GitHub.com.", "*.npmjs.org:443"]
deny = ["10.1.0.0/16:5432"]
publish = [3_000, "8081:80"]
host_ports = [5432]
sockets = ["$SSH_AUTH_SOCK"]
ca_files = ["root.pem"]
proxy_resolves = true
[network.hosts]
"DB.test" = "127.0.0.1"
[env]
pass = ["NODE_ENV"]
set = { CI = "1" }
files = [".env.test"]
[limits]
time = "30m"
`

func mustParse(t *testing.T, doc string) *Policy {
	t.Helper()
	p, err := Parse([]byte(doc), "policy", "p.toml")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func at[T any](line int, values ...T) (settings []Setting[T]) {
	for _, value := range values {
		settings = append(settings, Setting[T]{value, Origin{"policy", "p.toml", line}})
	}
	return settings
}

func TestParseKeepsEveryValueAndItsLine(t *testing.T) {
	want := &Policy{
		Files: Files{
			Read: at(2, "~/notes"), Write: at(3, "~/scratch"), Readonly: at(4, "deploy"),
			Hide: append(at(6, "secrets"), at(7, "certs/*.pem")...), Unprotect: at(9, ".env"),
		},
		Network: Network{
			Mode:      at(11, ModeOpen)[0],
			Allow:     at(12, HostRule{Name: "github.com"}, HostRule{Name: "npmjs.org", Wildcard: true, Port: 443}),
			Deny:      at(13, HostRule{Prefix: netip.MustParsePrefix("10.1.0.0/16"), Port: 5432}),
			Publish:   at(14, Publish{netip.MustParseAddrPort("127.0.0.1:3000"), 3000}, Publish{netip.MustParseAddrPort("127.0.0.1:8081"), 80}),
			HostPorts: at[uint16](15, 5432), Sockets: at(16, "$SSH_AUTH_SOCK"), CAFiles: at(17, "root.pem"),
			ProxyResolves: at(18, true)[0],
			Hosts:         map[string]Setting[netip.Addr]{"db.test": at(20, netip.MustParseAddr("127.0.0.1"))[0]},
		},
		Env:    Env{Pass: at(22, "NODE_ENV"), Set: map[string]Setting[string]{"CI": at(23, "1")[0]}, Files: at(24, ".env.test")},
		Limits: Limits{Time: at(26, 30*time.Minute)[0]},
	}
	for _, doc := range []string{everyKey, "\ufeff" + strings.ReplaceAll(everyKey, "\n", " \t\r\n"), strings.TrimSpace(everyKey)} {
		if got := mustParse(t, doc); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	want.Approvals = Default().Approvals
	if got := Merge(Default(), nil, want, new(Policy)); !reflect.DeepEqual(got, want) {
		t.Errorf("Merge lost something: %+v", got)
	}
}

func TestEveryTableSyntaxLoadsTheSame(t *testing.T) {
	want := mustParse(t, "[network.hosts]\n'a.test' = '::1'")
	for _, doc := range []string{
		"\nnetwork.hosts.'a.test' = '::1'",
		"\nnetwork = { hosts = { 'a.test' = '::1' } }",
		"[network]\n\"hosts\" = { \"a.test\" = '::1' }",
	} {
		if got := mustParse(t, doc); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", doc, got)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for doc, want := range map[string][]string{
		"[network]\nalow = []":                         {"p.toml:2", `"network.alow"`, "key is network.allow"},
		"allow = []":                                   {"p.toml:1", "key is network.allow"},
		"[netwrok]":                                    {"key is network"}, //nolint:misspell // the mistake under test
		"'network.allow' = []":                         {"unknown key"},
		"extends = ['../x']":                           {"not a profile's name"},
		"[[secrets]]":                                  {"p.toml:1", "env is missing"},
		"[[network.rules]]":                            {"p.toml:1", "host is missing"},
		"[limits]\ntimes = 2":                          {"p.toml:2", "limits.time"},
		"[[network]]":                                  {"is a section"},
		"network = 1":                                  {"is a section"},
		"[network.allow]":                              {"network.allow cannot take a table"},
		"[[network.hosts]]":                            {"a list of tables"},
		"network.mode.x = 1":                           {"unknown key", "network.mode"},
		"\nnetwork.allow = 'a.com'":                    {"p.toml:2", "a string", `allow = ["example.com"]`},
		"network.allow = [\n'a.com',\n1]":              {"p.toml:3", "an integer"},
		"network.allow = [['a.com']]":                  {"a list"},
		"network.mode = ['open']":                      {"a list"},
		"network.mode = 'opne'":                        {"network.mode", "none, allowlist, ask or open"},
		"network.proxy_resolves = 'true'":              {"proxy_resolves = true"},
		"network.host_ports = [70000]":                 {"1 to 65535"},
		"network.mode = 'ask'\nnetwork.mode = 'open'":  {"p.toml:2", "not valid TOML"},
		"[env]\n[env]":                                 {"p.toml:2", "not valid TOML"},
		"\n\nnetwork.allow = [a.com]":                  {"p.toml:3", "not valid TOML"},
		"[network.hosts]\ndb.test = '::1'":             {"p.toml:2", "in quotes"},
		"[network.hosts]\na = '::1'\nA = '::2'":        {"p.toml:3", "already set on line 2"},
		"network.hosts = { a = 'b.test' }":             {"one IP address"},
		"network.hosts = { '10.0.0.1' = '127.0.0.1' }": {"not a name"},
		"files.hide = ['']":                            {"files.hide", "empty"},
		`files.read = ["a\u0000"]`:                     {"NUL"},
		"env.pass\u00a0= ['A']":                        {"U+00A0"},
		"```toml\n[env]\n```":                          {"p.toml:1", "backticks"},
		"network.mode = “open”":                        {"U+201C"},
		"env.pass = ['*']":                             {"not a pattern"},
		"env.pass = ['A*B*']":                          {"not a pattern"},
		"env.set = {'A*' = '1'}":                       {"not a variable name"},
		"env.pass = ['1A']":                            {"not a variable name"},
		"env.set = { CI = 1 }":                         {`CI = "1"`},
		"limits.time = 30":                             {`time = "30m"`},
		"limits.time = '-1s'":                          {"above zero"},
		"\xff\xfea\x00":                                {"UTF-16"},
		strings.Repeat("#", MaxFileSize+1):             {"larger than"},
	} {
		_, err := Parse([]byte(doc), "policy", "p.toml")
		wantError(t, err, want...)
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(dir)
	wantError(t, err, dir, "is a directory")
	_, err = Load(filepath.Join(dir, "typo.toml"))
	wantError(t, err, "typo.toml", "no such file")

	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	_, _ = w.WriteString("network.mode = 'none'")
	_ = w.Close()
	if p, err := Load(fmt.Sprintf("/dev/fd/%d", r.Fd())); err != nil || p.Network.Mode.Value != ModeNone {
		t.Errorf("a pipe gave %+v, %v", p, err)
	}
}

// flags builds a layer from pairs of a key and a value.
func flags(t *testing.T, pairs ...string) *Policy {
	t.Helper()
	p := new(Policy)
	for i := 0; i < len(pairs); i += 2 {
		if err := p.Set(pairs[i], pairs[i+1], Origin{Layer: "flag", Source: "--flag"}); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func TestLaterLayersAddAndWin(t *testing.T) {
	file := mustParse(t, everyKey)
	got := Merge(Default(), file, flags(t, "files.read", "x", "env.set", "CI=a=b", "network.proxy_resolves", "false"))
	if len(got.Files.Read) != 2 || got.Env.Set["CI"].Value != "a=b" || got.Network.ProxyResolves.Value || got.Network.Mode.Value != ModeOpen {
		t.Errorf("got %+v", got)
	}
	if !reflect.DeepEqual(file, mustParse(t, everyKey)) {
		t.Error("Merge changed a layer")
	}
}

func TestSetErrors(t *testing.T) {
	p, origin := new(Policy), Origin{Source: "--flag"}
	wantError(t, p.Set("network.hosts", "a.test", origin), "--flag: ", "NAME=VALUE")
	wantError(t, p.Set("network.alow", "a.test", origin), "network.allow")
	for key, value := range map[string]string{"env.pass": "A=hunter2", "env.set": "A B=hunter2", "network.allow": "https://u:hunter2@a.test/"} {
		if err := p.Set(key, value, origin); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", key, err)
		}
	}
	if !reflect.DeepEqual(p, new(Policy)) {
		t.Errorf("a failed Set left %+v", p)
	}
}

func checkShowable(t *testing.T, err error) {
	t.Helper()
	lines := strings.Split(err.Error(), "\n")
	if flat := strings.Join(lines, ""); len(lines) > 2 || text.Escape(flat) != flat {
		t.Errorf("unsafe message %q", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Add([]byte(`network = { hosts."a\u001b".b = [1] }`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse(data, "policy", "p.toml")
		if err != nil {
			checkShowable(t, err)
		} else if !reflect.DeepEqual(Merge(p), p) {
			t.Errorf("a value has no origin: %+v", p)
		}
	})
}

func TestHugeFiles(t *testing.T) {
	const rules = 50000
	p := mustParse(t, "network.allow = [\n"+strings.Repeat("'a.test',\n", rules)+"]")
	if got := p.Network.Allow; len(got) != rules || got[rules-1].Origin.Line != rules+1 {
		t.Errorf("got %d rules", len(got))
	}
	_, err := Parse([]byte("a = "+strings.Repeat("[", MaxFileSize-4)), "policy", "p.toml")
	wantError(t, err, "not valid TOML")
}
