package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/paddock/paddock/internal/text"
)

// decoder walks a valid TOML document and stores its values by the schema.
type decoder struct {
	fields        []field
	layer, source string
	newlines      []uint32
	// user has two names, so TOML cannot see it given twice.
	user *Setting[string]
	// unfinished checks the tables of lists, once all their keys have been read.
	unfinished []func() error
}

// position is how far a key's parts have led into the schema.
type position struct {
	key string
	// field is set once key is a policy key, and entry once a table's entry is named.
	field *field
	entry *string
	line  int
	// record holds the keys of the table of a list that key is inside, if any.
	record []field
}

func (d *decoder) document(data []byte) error {
	var parser unstable.Parser
	parser.Reset(data)
	var header position
	for parser.NextExpression() {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			err = d.keyValue(header, node)
		} else {
			header, err = d.header(node)
		}
		if err != nil {
			return err
		}
	}
	if err := parser.Error(); err != nil {
		return SyntaxError(err, data, d.source)
	}
	for _, finish := range d.unfinished {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}

// beginRecord starts one table of the list that at has reached.
func (d *decoder) beginRecord(at position) position {
	r := at.field.open(Origin{d.layer, d.source, at.line})
	d.unfinished = append(d.unfinished, func() error {
		if err := r.finish(); err != nil {
			return d.errorf(at, "[[%s]]: %w", at.key, err)
		}
		return nil
	})
	return position{key: at.key, line: at.line, record: r.fields}
}

func (d *decoder) inlineRecord(at position, node *unstable.Node) error {
	if node.Kind != unstable.InlineTable {
		return d.wrongType(at, node)
	}
	if node.Raw.Length > 0 {
		at.line = d.line(node)
	}
	at = d.beginRecord(at)
	for children := node.Children(); children.Next(); {
		if err := d.keyValue(at, children.Node()); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) header(node *unstable.Node) (position, error) {
	at, err := d.descend(position{}, node)
	if err == nil && node.Kind == unstable.ArrayTable && at.field != nil && at.field.shape == records {
		return d.beginRecord(at), nil
	}
	if err == nil && (node.Kind == unstable.ArrayTable || !at.isTable()) {
		err = d.wrongType(at, node)
	}
	return at, err
}

func (at position) isTable() bool {
	return at.field == nil || at.field.shape == table && at.entry == nil
}

// descend follows the parts of node's key.
func (d *decoder) descend(at position, node *unstable.Node) (position, error) {
	for parts := node.Key(); parts.Next(); {
		part := string(parts.Node().Data)
		at.line = d.line(parts.Node())
		if at.field != nil && at.field.shape == table {
			if at.entry != nil {
				return at, d.errorf(at, "%s: a dot in a bare name starts a table\nput the name in quotes: %s = %s", at.key, at.key, at.field.example)
			}
			at.entry = &part
			continue
		}
		// A quoted "network.allow" is a single key, and not the policy's.
		if strings.Contains(part, ".") {
			part = "'" + part + "'"
		}
		if at.key != "" {
			part = at.key + "." + part
		}
		at.key = part
		fields := d.fields
		if at.record != nil {
			fields = at.record
		}
		if f, ok := findField(fields, at.key); ok {
			at.field = &f
		} else if !isSection(fields, at.key) {
			return at, d.errorf(at, "%w", unknownKey(fields, at.key))
		}
	}
	return at, nil
}

func (d *decoder) keyValue(at position, node *unstable.Node) error {
	at, err := d.descend(at, node)
	if err != nil {
		return err
	}
	value := node.Value()
	each, container := d.store, unstable.Array
	switch {
	case at.isTable():
		each, container = d.keyValue, unstable.InlineTable
	case at.field.shape == records:
		each = d.inlineRecord
	case at.field.shape != list:
		return d.store(at, value)
	}
	if value.Kind != container {
		return d.wrongType(at, value)
	}
	if at.field != nil && at.field.needsValue && value.Child() == nil {
		return d.errorf(at, "%s is empty\nlist what it should match, or leave it out to match everything", at.key)
	}
	for children := value.Children(); children.Next(); {
		if err := each(at, children.Node()); err != nil {
			return err
		}
	}
	return nil
}

// store adds one string, number or boolean to its key.
func (d *decoder) store(at position, node *unstable.Node) error {
	if node.Raw.Length > 0 {
		at.line = d.line(node)
	}
	value := string(node.Data)
	var given valueType
	switch node.Kind {
	case unstable.String:
		given = stringType
	case unstable.Bool:
		given = boolType
	case unstable.Integer:
		given = integerType
		if n, err := strconv.ParseInt(value, 0, 64); err == nil {
			value = strconv.FormatInt(n, 10)
		}
	case unstable.Float:
		given = floatType
		if n, err := strconv.ParseFloat(value, 64); err == nil {
			value = strconv.FormatFloat(n, 'f', -1, 64)
		}
	}
	if given&at.field.types == 0 {
		return d.wrongType(at, node)
	}
	if at.field.key == "user" && d.user.Origin.Line > 0 {
		return d.errorf(at, "user and vm.user are one key, which is already set on line %d\nremove one of the two", d.user.Origin.Line)
	}
	var name string
	if at.entry != nil {
		name = *at.entry
	}
	if err := at.field.add(name, value, Origin{d.layer, d.source, at.line}); err != nil {
		return d.errorf(at, "%s: %w", at.key, err)
	}
	return nil
}

func (d *decoder) wrongType(at position, node *unstable.Node) error {
	if at.field == nil {
		return d.errorf(at, "%s is a section, but is given %s\nwrite [%s] on a line of its own, with its keys below", at.key, describe(node.Kind), at.key)
	}
	if at.field.shape == records {
		return d.errorf(at, "%s is a list of tables\nstart each with [[%s]] on a line of its own", at.key, at.key)
	}
	name := at.key[strings.LastIndex(at.key, ".")+1:]
	return d.errorf(at, "%s cannot take %s here\nwrite it like this: %s = %s", at.key, describe(node.Kind), name, at.field.example)
}

func describe(kind unstable.Kind) string {
	switch kind {
	case unstable.String:
		return "a string"
	case unstable.Bool:
		return "a boolean"
	case unstable.Integer:
		return "an integer"
	case unstable.Float:
		return "a decimal number"
	case unstable.Array:
		return "a list"
	case unstable.Table, unstable.InlineTable:
		return "a table"
	case unstable.ArrayTable:
		return "a list of tables"
	}
	return "a date or time"
}

func (d *decoder) line(node *unstable.Node) int {
	before, _ := slices.BinarySearch(d.newlines, node.Raw.Offset)
	return before + 1
}

func (d *decoder) errorf(at position, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", text.Escape(d.source), at.line, fmt.Errorf(format, args...))
}
