package gateway

import (
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"testing"
)

// hello returns a real ClientHello, cut into records of at most size bytes.
func hello(name string, size int) string {
	near, far := net.Pipe()
	defer func() { _ = far.Close() }()
	go func() { _ = tls.Client(near, &tls.Config{ServerName: name}).Handshake() }()
	body := must(readBytes(far, bigEndian(must(readBytes(far, recordHeaderSize))[3:])))
	var records []byte
	for part := range slices.Chunk(body, size) {
		records = append(append(records, recordHandshake, 3, 1, byte(len(part)>>8), byte(len(part))), part...)
	}
	return string(records)
}

// inspectInSteps feeds a whole stream meant for a.test, and returns what was cleared.
func inspectInSteps(stream string, step int) (string, bool) {
	in := &inspector{check: (&session{g: new(Gateway), host: "a.test"}).judgeName}
	var out []byte
	for !in.done {
		n := min(step, len(stream))
		cleared, r := in.feed([]byte(stream[:n]), n == 0)
		if r != nil {
			return string(out), false
		}
		out, stream = append(out, cleared...), stream[n:]
	}
	return string(out) + stream, true
}

// namingStreams are ways to name a site.
func namingStreams(site string) []string {
	whole := hello(site, 1<<14)
	return []string{
		whole, hello(site, 1), hello(site, 100),
		"\x16\x00\x00" + whole[3:],
		"\x15\x03\x01\x00\x02\x01\x5a" + "\x16\x03\x01\x00\x00" + whole,
		get(site),
		"\r\n\n" + get(site),
		"get  /\thttp/1.1 \nhOsT :\t" + site + ":80 \n\n",
		"GET / HTTP/1.1\r\nHost: a.test\r\nHost: " + site + "\r\n\r\n",
		"GET http://a.test@" + site + "/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"GET http://" + site + "/\r\n",
		"CONNECT " + site + ":443 HTTP/1.1\r\n\r\n",
		"GET /" + strings.Repeat("x", 20000) + "?u=http://c.test/ HTTP/1.1\r\nHost: " + site + "\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: " + site,
	}
}

func TestSplittingAStreamChangesNothing(t *testing.T) {
	for _, step := range []int{1, 2, 7, 4096} {
		for _, stream := range namingStreams("a.test") {
			if got, ok := inspectInSteps(stream, step); !ok || got != stream {
				t.Errorf("step %d: %.50q came out as %.50q, %v", step, stream, got, ok)
			}
		}
		for _, stream := range namingStreams("b.test") {
			got, ok := inspectInSteps(stream, step)
			if whole := len(got) == len(stream) || strings.Contains(got, "Host"); ok || whole {
				t.Errorf("step %d: %.50q came out as %.50q, %v", step, stream, got, ok)
			}
		}
	}
}

func TestWhatCannotBeCheckedIsDenied(t *testing.T) {
	padding := strings.Repeat("x", maxHead)
	for _, stream := range []string{
		get("a.test\r\n b.test"), get("a.test\r\nX: 1\rHost: b.test"), get("a.test:1@b.test"), get("a.test\r\nX: " + padding),
		"GET /" + padding + " HTTP/1.1\r\n\r\n",
		"GET" + strings.Repeat(" ", 2*maxHead) + get("b.test")[3:],
		hello("a.test", 999)[:100],
		"\x16\x03\x01\x00\x05\x01\x00\x00\x01x",
		"\x16\x03\x01\x00\x01\x01" + strings.Repeat("\x16\x03\x01\x00\x00", maxHead),
	} {
		if _, ok := inspectInSteps(stream, 4096); ok {
			t.Errorf("%.60q passed", stream)
		}
	}
}

func FuzzInspector(f *testing.F) {
	for _, stream := range append(namingStreams("a.test"), namingStreams("b.test")...) {
		if len(stream) < 2000 {
			f.Add(stream, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		_, want := inspectInSteps(stream, len(stream))
		got, ok := inspectInSteps(stream, int(step)+1)
		if ok != want || ok && got != stream || !strings.HasPrefix(stream, got) {
			t.Errorf("got %q, %v; in one piece the verdict is %v", got, ok, want)
		}
	})
}
