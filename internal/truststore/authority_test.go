package truststore

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestLeavesSatisfyStrictClients(t *testing.T) {
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(PEM([][]byte{authority.Certificate()}))
	for _, host := range []string{"a.test", "127.0.0.1", "::1", "under_score.test", strings.Repeat("long.", 20) + "test"} {
		pair, err := authority.Leaf(host)
		if err != nil {
			t.Fatal(err)
		}
		leaf := pair.Leaf
		chains, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: time.Now().Add(-day)})
		if err != nil {
			t.Fatalf("%s: %v", host, err)
		}
		if leaf.IsCA || len(leaf.SubjectKeyId) == 0 || !bytes.Equal(leaf.AuthorityKeyId, chains[0][1].SubjectKeyId) || leaf.VerifyHostname("b.test") == nil {
			t.Errorf("%s: got %+v", host, leaf)
		}
	}
	if got := fmt.Sprintf("%#v", authority); got != "[redacted]" {
		t.Errorf("it prints as %s", got)
	}
}
