package capture

import (
	"bytes"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}},
	}
	packed, err := message.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func TestAnswers(t *testing.T) {
	var n names
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		code dnsmessage.RCode
		// host is what the answer stands for, and empty for no answer.
		host string
	}{
		{"a.test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "a.test"},
		{"A.tEsT.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "a.test"},
		{"a\x00\xc4.test.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "a\x00\xc4.test"},
		{"LocalHost.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "127.0.0.1"},
		{"app.localhost.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "127.0.0.1"},
		{"notlocalhost.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, "notlocalhost"},
		{"a.test.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, ""},
		{"a.test.", dnsmessage.TypeTXT, dnsmessage.RCodeSuccess, ""},
		{"2.0.18.198.in-addr.arpa.", dnsmessage.TypePTR, dnsmessage.RCodeNameError, ""},
	} {
		var reply dnsmessage.Message
		if err := reply.Unpack(n.answer(query(t, c.name, c.kind))); err != nil {
			t.Fatalf("%q: %v", c.name, err)
		}
		host := ""
		for _, answer := range reply.Answers {
			host += n.host(netip.AddrFrom4(answer.Body.(*dnsmessage.AResource).A))
		}
		if host != c.host || reply.RCode != c.code || reply.ID != 7 || reply.Questions[0].Name.String() != c.name {
			t.Errorf("%q %v: got %q in %+v", c.name, c.kind, host, reply)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	whole := query(f, "a.test.", dnsmessage.TypeA)
	for _, seed := range [][]byte{nil, whole, whole[:12], whole[:15], query(f, ".", dnsmessage.TypeA)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var n names
		packed := n.answer(packet)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil || !bytes.Equal(packed[:2], packet[:2]) || len(packed) > 512 {
			t.Fatalf("the reply %q is not valid: %v", packed, err)
		}
		if n.answer(packed) != nil {
			t.Fatal("a reply is answered, which could loop")
		}
	})
}
