package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// AddAllow returns a policy file with one more allow rule, and every other byte
// as it was. It tries the places where the rule could go, and takes the first
// that parses to the old policy and that rule.
func AddAllow(data []byte, source string, rule HostRule) ([]byte, error) {
	before, err := Parse(data, "", source)
	if err != nil {
		return nil, err
	}
	if slices.Contains(values(before.Network.Allow), rule) {
		return data, nil
	}
	before.Network.Allow = append(before.Network.Allow, Setting[HostRule]{Value: rule})
	want := contents(before)
	doc := string(data)
	for _, place := range insertions(doc, `"`+rule.String()+`"`) {
		edited := []byte(doc[:place.offset] + place.text + doc[place.offset:])
		if after, err := Parse(edited, "", source); err == nil && slices.Equal(contents(after), want) {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("%s: found no place for the rule\nadd %s to network.allow there yourself", text.Escape(source), rule)
}

func contents(p *Policy) []string {
	var all []string
	for _, entry := range p.Entries() {
		all = append(all, entry.String())
	}
	slices.Sort(all)
	return all
}

type insertion struct {
	offset int
	text   string
}

func insertions(doc, value string) []insertion {
	newline := "\n"
	if strings.Contains(doc, "\r\n") {
		newline = "\r\n"
	}
	list := "allow = [" + newline + "  " + value + "," + newline + "]" + newline
	var places []insertion
	start := len(doc) - len(strings.TrimPrefix(doc, "\ufeff"))
	offset := start
	for line := range strings.Lines(doc[start:]) {
		end := offset + len(line)
		for i := range len(line) {
			key := strings.TrimRight(line[:i], " \t=\"'")
			switch {
			case line[i] == '[' && strings.HasSuffix(key, "allow"):
				if rest := strings.TrimSpace(line[i+1:]); rest == "" || rest[0] == '#' {
					places = append(places, insertion{end, "  " + value + "," + newline})
				}
				places = append(places, insertion{offset + i + 1, value + ", "})
			case line[i] == '{' && strings.HasSuffix(key, "network"):
				places = append(places, insertion{offset + i + 1, " allow = [" + value + "],"})
			case line[i] == ']' && strings.HasSuffix(key, "network"):
				places = append(places, insertion{end, list}, insertion{end, newline + list})
			}
		}
		offset = end
	}
	return append(places, insertion{len(doc), newline + "[network]" + newline + list}, insertion{start, "network." + list})
}
