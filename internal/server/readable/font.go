package readable

import "github.com/ledongthuc/pdf"

// font has what it takes to read a PDF's strings, and to tell where they end.
type font struct {
	encoding pdf.TextEncoding
	// wide says that a code has two bytes.
	wide bool
	// widths and usual are in thousandths of the font's size.
	widths map[int]float64
	usual  float64
}

func newFont(v pdf.Value) *font {
	source := &pdf.Font{V: v}
	f := &font{encoding: source.Encoder(), wide: v.Key("Subtype").Name() == "Type0", widths: map[int]float64{}, usual: 500}
	if f.wide {
		f.readWide(v.Key("DescendantFonts").Index(0))
		return f
	}
	scale, first := 1.0, source.FirstChar()
	if own := v.Key("FontMatrix").Index(0).Float64(); own != 0 {
		scale = own * 1000
	}
	for i, width := range source.Widths() {
		f.widths[first+i] = width * scale
	}
	return f
}

// readWide reads runs, each either a first code and a list of widths, or a first code, a last and one width.
func (f *font) readWide(v pdf.Value) {
	if f.usual = v.Key("DW").Float64(); f.usual == 0 {
		f.usual = 1000
	}
	runs := v.Key("W")
	for i := 0; i < runs.Len(); i += 2 {
		first, next := int(uint16(runs.Index(i).Int64())), runs.Index(i+1)
		for j := range next.Len() {
			f.widths[first+j] = next.Index(j).Float64()
		}
		if next.Kind() != pdf.Array {
			i++
			for code, width := first, runs.Index(i+1).Float64(); code <= int(uint16(next.Int64())); code++ {
				f.widths[code] = width
			}
		}
	}
}

// measure returns a string's width, in the font's size.
func (f *font) measure(raw string) (width float64, glyphs int) {
	for i := 0; i < len(raw); i, glyphs = i+1, glyphs+1 {
		code := int(raw[i])
		if f.wide && i+1 < len(raw) {
			i++
			code = code<<8 | int(raw[i])
		}
		own, known := f.widths[code]
		if !known {
			own = f.usual
		}
		width += own / 1000
	}
	return width, glyphs
}
