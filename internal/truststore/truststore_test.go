package truststore

import (
	"bytes"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func certificate() []byte {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.Certificate().Raw
}

func TestParse(t *testing.T) {
	good := PEM([][]byte{certificate()})
	if certs, err := Parse(good); err != nil || len(certs) != 1 {
		t.Fatalf("got %d certificates, %v", len(certs), err)
	}
	for name, data := range map[string][]byte{
		"empty":     nil,
		"cut short": append(bytes.Clone(good), good[:100]...),
		"not X.509": PEM([][]byte{[]byte("junk")}),
	} {
		if _, err := Parse(data); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestKeytoolReadsJKS(t *testing.T) {
	if _, err := exec.LookPath("keytool"); err != nil {
		t.Skip("needs keytool")
	}
	store := filepath.Join(t.TempDir(), "ca.jks")
	if err := os.WriteFile(store, JKS([][]byte{certificate(), certificate()}), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("keytool", "-list", "-keystore", store, "-storepass", Password).CombinedOutput()
	if err != nil || bytes.Count(out, []byte("trustedCertEntry")) != 2 {
		t.Errorf("keytool: %v\n%s", err, out)
	}
}
