package scaffold

import (
	"slices"
	"strconv"
	"strings"
)

// port is a TCP port that a service publishes on the host.
type port struct {
	number  int
	service string
}

// scanCompose finds the published ports, and the services with some that it cannot
// read. It follows YAML's indentation, and no alias. A YAML library would add its
// initialisation to every start of a sandbox.
func scanCompose(doc string) (ports []port, unread []string) {
	var lines []string
	for line := range strings.Lines(doc) {
		if line = stripComment(line); line != "" {
			lines = append(lines, line)
		}
	}
	for _, top := range mapping(lines) {
		if top.key != "services" {
			continue
		}
		if strings.HasPrefix(top.value, "{") {
			unread = append(unread, "services")
		}
		for _, service := range mapping(top.body) {
			numbers, ok := servicePorts(service)
			if !ok {
				unread = append(unread, service.key)
			}
			for _, number := range numbers {
				if !slices.ContainsFunc(ports, func(p port) bool { return p.number == number }) {
					ports = append(ports, port{number, service.key})
				}
			}
		}
	}
	return ports, unread
}

func stripComment(line string) string {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			line = line[:i]
			break
		}
	}
	return strings.TrimRight(line, " \t\n")
}

// entry is one key of a block mapping, with the rest of its line and the lines beneath.
type entry struct {
	key, value string
	body       []string
}

func mapping(lines []string) (entries []entry) {
	level := -1
	for _, line := range lines {
		content := strings.TrimLeft(line, " \t")
		indent := len(line) - len(content)
		// A list may stand at the same depth as its key.
		if level >= 0 && (indent > level || content[0] == '-' || content[0] == ']') {
			last := &entries[len(entries)-1]
			last.body = append(last.body, line)
		} else if key, value, ok := strings.Cut(content, ":"); ok {
			level = indent
			entries = append(entries, entry{key: unquote(key), value: strings.TrimSpace(value)})
		}
	}
	return entries
}

func unquote(s string) string { return strings.Trim(s, " \t\"'") }

func servicePorts(service entry) (numbers []int, ok bool) {
	ok = !strings.Contains(service.value, "ports")
	for _, field := range mapping(service.body) {
		if field.key != "ports" {
			continue
		}
		for _, item := range items(field) {
			some, understood := hostPorts(item)
			numbers, ok = append(numbers, some...), ok && understood
		}
	}
	return numbers, ok
}

// items splits a list in either style. A mapping in it becomes "key: value, key: value".
func items(list entry) (all []string) {
	if _, flow, ok := strings.Cut(list.value, "["); ok {
		return splitFlow(flow + strings.Join(list.body, " "))
	}
	if strings.HasPrefix(list.value, "*") {
		return []string{list.value}
	}
	for i, line := range list.body {
		line = strings.TrimSpace(line)
		switch {
		case i == 0 && line[0] == '[':
			return splitFlow(line[1:] + strings.Join(list.body[1:], " "))
		case line[0] == '-' || len(all) == 0:
			all = append(all, strings.TrimPrefix(line, "-"))
		default:
			all[len(all)-1] += ", " + line
		}
	}
	return all
}

// splitFlow splits what follows a [ at the commas that are outside braces.
func splitFlow(s string) []string {
	depth := 0
	return strings.FieldsFunc(strings.TrimSuffix(strings.TrimSpace(s), "]"), func(r rune) bool {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
		}
		return r == ',' && depth == 0
	})
}

// hostPorts reads one item of ports. An item that leaves the choice to Docker has none.
func hostPorts(item string) (numbers []int, ok bool) {
	item = unquote(withDefaults(item))
	var published, protocol string
	if strings.Contains(item, "target") {
		for field := range strings.SplitSeq(strings.Trim(item, "{}"), ",") {
			switch key, value, _ := strings.Cut(field, ":"); unquote(key) {
			case "published":
				published = unquote(value)
			case "protocol":
				protocol = unquote(value)
			}
		}
	} else {
		item, protocol, _ = strings.Cut(item, "/")
		parts := strings.Split(item, ":")
		if len(parts) == 1 {
			return nil, strings.Trim(item, "0123456789-") == ""
		}
		published = parts[len(parts)-2]
	}
	if published == "" || strings.EqualFold(protocol, "udp") {
		return nil, true
	}
	return portRange(published)
}

func portRange(s string) (numbers []int, ok bool) {
	const most = 32
	from, to, isRange := strings.Cut(s, "-")
	if !isRange {
		to = from
	}
	first, _ := strconv.Atoi(from) // 0 on an error, which is refused below
	last, _ := strconv.Atoi(to)
	if first < 1 || last < first || last > 65535 || last-first >= most {
		return nil, false
	}
	for number := first; number <= last; number++ {
		numbers = append(numbers, number)
	}
	return numbers, true
}

// withDefaults replaces ${NAME:-default} and ${NAME-default} by the default, and
// any other variable by "$?". The policy is shared, so the environment has no say.
func withDefaults(s string) string {
	for {
		start := strings.LastIndex(s, "${")
		if start < 0 {
			return s
		}
		inside, rest, _ := strings.Cut(s[start+2:], "}")
		name, value, ok := strings.Cut(inside, "-")
		if !ok || strings.ContainsAny(name, "?+") {
			value = "$?"
		}
		s = s[:start] + value + rest
	}
}
