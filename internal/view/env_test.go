package view

import (
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/policy"
)

type parsedDescription struct {
	Version   int
	Files     struct{ Write []string }
	Network   struct{ Allow []string }
	Truncated bool
}

func parseDescription(t *testing.T, v *View) (d parsedDescription) {
	t.Helper()
	value := getenv(v, "PADDOCK_POLICY_JSON")
	if len(value) > 16<<10 {
		t.Errorf("the description takes %d bytes", len(value))
	}
	must(t, json.Unmarshal([]byte(value), &d))
	return d
}

func TestEnvironment(t *testing.T) {
	h := newHost(t)
	h.touch("~/private.pem")
	h.write("vars", "A=file\nB=file\nC=file\n")
	h.setenv("TERM=xterm", "LC_TIME=C", "GITHUB_TOKEN=t", "HTTPS_PROXY=p", "B=host", "C=host", "APP_X=sesame", "PADDOCK_NAME=outer",
		"SSL_CERT_FILE="+h.path("~/private.pem"), "JAVA_HOME=/usr")
	h.policy("[env]\nfiles = [\"vars\"]\npass = [\"B\", \"C\"]\nset = { C = \"set\" }")
	h.config.Policy.Env.Pass = append(h.config.Policy.Env.Pass, policy.Setting[string]{Value: "APP_*"}, policy.Setting[string]{Value: "PADDOCK_*"})
	v := h.build()
	expectEnv(t, v, map[string]string{
		"TERM": "xterm", "LC_TIME": "C", "HOME": h.home, "PWD": h.workspace, "JAVA_HOME": "/usr",
		"GITHUB_TOKEN": "", "HTTPS_PROXY": "", "SSL_CERT_FILE": "",
		"A": "file", "B": "host", "C": "set", "APP_X": "sesame", "PADDOCK_NAME": "test", "PADDOCK_SANDBOX": "1",
	})
	if d := parseDescription(t, v); d.Version != 1 || d.Truncated || !slices.Contains(d.Files.Write, h.workspace) {
		t.Errorf("description: %+v", d)
	}
	if strings.Contains(getenv(v, "PADDOCK_POLICY_JSON"), "sesame") {
		t.Error("the description holds a variable's value")
	}
}

func TestCertificatesAreCopiedWithoutKeys(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	h := newHost(t)
	h.write("~/corp.pem", "\xef\xbb\xbf"+strings.ReplaceAll(cert+key, "\n", "\r\n"))
	h.policy(`network.ca_files = ["~/corp.pem"]`)
	v := h.build()
	bundle := string(mountAt(v, getenv(v, "NODE_EXTRA_CA_CERTS")).Data)
	if !strings.HasSuffix(bundle, cert) || strings.Contains(bundle, "PRIVATE KEY") {
		t.Error("the bundle lacks the certificate, or holds the key")
	}
	if !strings.Contains(getenv(v, "JAVA_TOOL_OPTIONS"), "trustStore=/run/paddock/ca.jks") || mountAt(v, "/run/paddock/ca.jks").Data == nil {
		t.Error("Java is given no trust store")
	}
}
