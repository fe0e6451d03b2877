package readable

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	mostSeconds, mostMemory = 3, 320<<20 // with the race detector, the heap grows by 224 MiB at a time
	if len(os.Args) == 4 && os.Args[2] == "take" {
		size, _ := strconv.Atoi(os.Args[3])
		if limit() != nil {
			os.Exit(statusBroken)
		}
		debug.SetGCPercent(-1) // a collection would give the watch its chance
		debug.SetMemoryLimit(math.MaxInt64)
		runtime.KeepAlive(make([]byte, size<<20))
		if runtime.GOOS != "linux" && uint64(size<<20) > mostMemory {
			time.Sleep(wallTime) // there is only the watch
		}
		os.Exit(0)
	} else if len(os.Args) > 1 && os.Args[1] == Command {
		Serve(os.Args[2:])
	}
	os.Exit(m.Run())
}

func read(ctx context.Context, contentType, body string) (string, error) {
	return Text(ctx, Document{URL: "https://a.test/docs/page", ContentType: contentType, Body: []byte(body)}, slog.Default())
}

// pdfOf numbers its objects from 2. The first is the tree of pages.
func pdfOf(objects ...string) string {
	file, table := "%PDF-1.4\n", "0000000000 65535 f \n"
	for i, object := range append([]string{"<</Type/Catalog/Pages 2 0 R>>"}, objects...) {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %[2]d\n%strailer\n<</Size %[2]d/Root 1 0 R>>\nstartxref\n%[4]d\n%%%%EOF\n", file, len(objects)+2, table, len(file))
}

func stream(entries, content string) string {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = packer.Write([]byte(content))
	_ = packer.Close()
	return fmt.Sprintf("<<%s/Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream", entries, packed.Len(), &packed)
}

// onePage has the fonts F, of one byte, and W, of two, and the form X.
func onePage(content, form string) string {
	return pdfOf("<</Type/Pages/Kids[3 0 R]/Count 1>>",
		"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</XObject<</X 5 0 R>>/Font<</F<</Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"+
			"/W<</Subtype/Type0/Encoding/Identity-H/ToUnicode 6 0 R/DescendantFonts[<</DW 100/W[1[600]2 3 900]>>]>>>>>>>>",
		stream("", content), stream("/Subtype/Form", form),
		stream("", "begincmap 1 begincodespacerange <0000> <ffff> endcodespacerange 1 beginbfrange <0001> <0003> <03b1> endbfrange endcmap"))
}

func TestDocumentsBecomeText(t *testing.T) {
	t.Parallel()
	late := strings.Repeat("x", 2000)
	for name, test := range map[string]struct{ kind, body, want string }{
		"html": {"text/html", `<title> A  title</title><style>b{}</style><script>hidden()</script><h1>Head</h1><p>See <a href="next?a=1">this</a> &amp; that.<svg><text>no</text></svg>`,
			"Title: A title\n\n# Head\n\nSee [this](https://a.test/docs/next?a=1) & that."},
		"table":          {"text/html", `<table><tr><th>a<th>b<tr><td>1<td>2</table>`, "| a | b |\n|---|---|\n| 1 | 2 |"},
		"base":           {"", `<html><base href="/v2/"><img alt=x src="data:image/png;base64,AAAA"><a href=b>c</a>`, "[c](https://a.test/v2/b)"},
		"meta's charset": {"text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		"header's":       {"text/plain; charset=koi8-r", "\xc4\xc1", "да"},
		"byte order":     {"text/plain", "\xff\xfeh\x00\xe9\x00", "hé"},
		"late UTF-8":     {"text/plain", late + "é", late + "é"},
		"late Latin":     {"text/plain", late + "\xe9", late + "é"},
		"json":           {"application/json", `{"a":"<b>"}`, `{"a":"<b>"}`},
		"empty":          {"", "", ""},
		"pdf": {"application/octet-stream", onePage("BT /F 10 Tf 12 TL 0 700 Td [(W)80(ords)-300(apart)]TJ (caf\\351)' ET /X Do", "BT /F 10 Tf 0 600 Td (In a form)Tj ET"),
			"[page 1 of 1]\nWords apart\ncafé\nIn a form"},
		"glyph by glyph": {"", onePage("BT /W 10 Tf <0001>Tj 6 0 Td <0002>Tj 9 0 Td <0003>Tj 12 0 Td <0001>Tj ET", ""), "[page 1 of 1]\nαβγ α"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got, err := read(t.Context(), test.kind, test.body); err != nil || strings.ReplaceAll(got, "&amp;", "&") != test.want {
				t.Errorf("got %q, %v\nwant %q", got, err, test.want)
			}
		})
	}
}

func TestAHostileDocumentEndsOnlyItsReader(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ kind, body, want string }{
		"forms without end": {"", onePage("/X Do", strings.Repeat("/X Do ", 100)), "more than 3 s"},
		// Each link grows by its base, to 8 GiB in all.
		"links that grow":    {"text/html", `<base href="/` + strings.Repeat("a", 1<<20) + `/">` + strings.Repeat(`<a href=b>c</a>`, 8<<10), "takes more than"},
		"a stack that grows": {"", onePage(strings.Repeat("q ", 4<<20), ""), "takes more than"},
		"deep html":          {"text/html", strings.Repeat("<div>", 100_000), "exceeds"},
		"half a pdf":         {"", onePage("", "")[:200], "PDF"},
		"a picture":          {"image/png", "\x89PNG\r\n\x1a\n", "it is image/png"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got, err := read(t.Context(), test.kind, test.body); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %.100q, %v; want %q", got, err, test.want)
			}
		})
	}
}

// TestAReaderHasItsMemoryBounded asks for it in one piece and ends at once, so that only the kernel can refuse it.
func TestAReaderHasItsMemoryBounded(t *testing.T) {
	t.Parallel()
	if _, err := inChild(t.Context(), slog.Default(), nil, "take", "1"); err != nil {
		t.Errorf("1 MiB: %v", err)
	}
	if _, err := inChild(t.Context(), slog.Default(), nil, "take", "448"); err == nil || !strings.Contains(err.Error(), "320 MiB of memory") {
		t.Errorf("448 MiB: %v", err)
	}
}
