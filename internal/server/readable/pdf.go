package readable

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

// mostForms bounds how deeply a page's forms draw one another.
const mostForms = 8

// fromPDF returns the text in the order in which it is drawn. A page that is malformed loses only its own.
func fromPDF(input []byte) (string, error) {
	file, err := pdf.NewReader(bytes.NewReader(input), int64(len(input)))
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return "", errors.New("it needs a password")
	} else if err != nil {
		return "", err
	}
	var all strings.Builder
	for n, pages := 1, file.NumPage(); n <= pages && all.Len() <= mostText; n++ {
		page := file.Page(n)
		if page.V.IsNull() {
			break
		} else if text := pageText(page); text != "" {
			fmt.Fprintf(&all, "[page %d of %d]\n%s\n\n", n, pages, text)
		}
	}
	return strings.TrimSpace(all.String()), nil
}

func pageText(page pdf.Page) (text string) {
	p := &pen{state: state{page: identity, font: new(font)}}
	defer func() {
		if recover() != nil {
			p.text.WriteString("\n[the rest of this page is malformed]")
		}
		text = strings.TrimSpace(p.text.String())
	}()
	if contents := page.V.Key("Contents"); !contents.IsNull() {
		p.draw(contents, page.Resources(), 0)
	}
	return ""
}

// matrix is a PDF's transformation: a, b, c, d, e and f.
type matrix [6]float64

var identity = shift(0, 0)

func shift(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y} }

func (m matrix) then(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3], m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

// state is what q saves.
type state struct {
	page                   matrix
	font                   *font
	size, leading, spacing float64
}

// pen follows where text is drawn. Many PDFs have no spaces or line ends, only gaps, and the library's own text runs words together.
type pen struct {
	state
	saved []state
	// line is the start of the line, and at is the next glyph's place. last is where the last glyph has ended, on the page.
	line, at, last matrix
	text           strings.Builder
}

func (p *pen) draw(contents, resources pdf.Value, depth int) {
	fonts := map[string]*font{}
	pdf.Interpret(contents, func(stack *pdf.Stack, operator string) {
		var args [6]pdf.Value
		var n matrix
		for i := stack.Len() - 1; i >= 0; i-- {
			if value := stack.Pop(); i < len(args) {
				args[i], n[i] = value, value.Float64()
			}
		}
		switch name := args[0].Name(); operator {
		case "Tf":
			if fonts[name] == nil {
				fonts[name] = newFont(resources.Key("Font").Key(name))
			}
			p.font, p.size = fonts[name], n[1]
		case "Do":
			if form := resources.Key("XObject").Key(name); form.Key("Subtype").Name() == "Form" && depth < mostForms {
				own, before := form.Key("Resources"), p.state
				if own.IsNull() {
					own = resources
				}
				p.draw(form, own, depth+1)
				p.state = before
			}
		case "Tj":
			p.show(args[0].RawString())
		case "'", `"`:
			p.move("T*", n)
			p.show(args[0].RawString() + args[2].RawString())
		case "TJ":
			for i := range args[0].Len() {
				item := args[0].Index(i)
				p.at = shift(-item.Float64()/1000*p.size, 0).then(p.at)
				p.show(item.RawString())
			}
		default:
			p.move(operator, n)
		}
	})
}

func (p *pen) move(operator string, n matrix) {
	startLine := func(at matrix) { p.line, p.at = at, at }
	switch operator {
	case "q":
		p.saved = append(p.saved, p.state)
	case "Q":
		if top := len(p.saved) - 1; top >= 0 {
			p.state, p.saved = p.saved[top], p.saved[:top]
		}
	case "cm":
		p.page = n.then(p.page)
	case "TL":
		p.leading = n[0]
	case "Tc":
		p.spacing = n[0]
	case "BT":
		startLine(identity)
	case "Tm":
		startLine(n)
	case "TD":
		p.leading = -n[1]
		fallthrough
	case "Td":
		startLine(shift(n[0], n[1]).then(p.line))
	case "T*":
		startLine(shift(0, -p.leading).then(p.line))
	}
}

// show adds a string, after a line end or a space if it starts away from the last.
func (p *pen) show(raw string) {
	if raw == "" || p.font.encoding == nil || p.text.Len() > mostText {
		return
	}
	text, here := p.font.encoding.Decode(raw), p.at.then(p.page)
	// The gap is measured along the text and across it, in the font's size.
	x, y, em := here[4]-p.last[4], here[5]-p.last[5], (here[0]*here[0]+here[1]*here[1])*p.size
	along, across := (x*here[0]+y*here[1])/em, (y*here[0]-x*here[1])/em
	if math.Abs(across) > 0.6 {
		p.text.WriteByte('\n')
	} else if (along > 0.15 || along < -1) && !strings.HasPrefix(text, " ") && !strings.HasSuffix(p.text.String(), " ") {
		p.text.WriteByte(' ')
	}
	p.text.WriteString(text)
	width, glyphs := p.font.measure(raw)
	p.at = shift(width*p.size+float64(glyphs)*p.spacing, 0).then(p.at)
	p.last = p.at.then(p.page)
}
