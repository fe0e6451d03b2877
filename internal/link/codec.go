package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
)

var errMalformed = errors.New("malformed message")

// codec encodes or decodes, so that one list of fields serves both directions.
// The format is not JSON because arguments and paths need not be UTF-8.
type codec struct {
	data     []byte
	decoding bool
	failed   bool
}

// encode appends a message's kind and fields to data.
func encode(data []byte, m Message) []byte {
	for kind, empty := range kinds {
		if reflect.TypeOf(empty()) == reflect.TypeOf(m) {
			c := codec{data: append(data, byte(kind))}
			m.code(&c)
			return c.data
		}
	}
	panic(fmt.Sprintf("link: %T is missing from kinds", m))
}

// decode allocates in proportion to len(data), whatever lengths it claims.
func decode(data []byte) (Message, error) {
	if len(data) == 0 || int(data[0]) >= len(kinds) {
		return nil, errMalformed
	}
	m := kinds[data[0]]()
	c := codec{data: data[1:], decoding: true}
	m.code(&c)
	if c.failed || len(c.data) > 0 {
		return nil, errMalformed
	}
	return m, nil
}

// uint codes a number, which when decoded may be at most limit.
func (c *codec) uint(value, limit uint64) uint64 {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, value)
		return value
	}
	value, size := binary.Uvarint(c.data)
	if c.failed || size <= 0 || value > limit {
		c.failed = true
		return 0
	}
	c.data = c.data[size:]
	return value
}

// length codes the length of something whose items take at least a byte each.
func (c *codec) length(n int) int {
	n = int(c.uint(uint64(n), math.MaxInt32))
	if c.decoding && n > len(c.data) {
		c.failed = true
		return 0
	}
	return n
}

func number[T ~uint8 | ~uint16 | ~uint64](c *codec, v *T) { enum(c, v, ^T(0)) }

func enum[T ~uint8 | ~uint16 | ~uint64](c *codec, v *T, last T) {
	if n := c.uint(uint64(*v), uint64(last)); c.decoding {
		*v = T(n)
	}
}

func boolean(c *codec, v *bool) {
	var n uint64
	if *v {
		n = 1
	}
	if n = c.uint(n, 1); c.decoding {
		*v = n == 1
	}
}

func text(c *codec, v *string) {
	n := c.length(len(*v))
	if !c.decoding {
		c.data = append(c.data, *v...)
		return
	}
	*v, c.data = string(c.data[:n]), c.data[n:]
}

func blob(c *codec, v *[]byte) {
	n := c.length(len(*v))
	if !c.decoding {
		c.data = append(c.data, *v...)
	} else if n > 0 {
		*v, c.data = c.data[:n:n], c.data[n:]
	}
}

func list[T any](c *codec, v *[]T, item func(*codec, *T)) {
	n := c.length(len(*v))
	for i := 0; i < n && !c.failed; i++ {
		if c.decoding {
			*v = append(*v, *new(T))
		}
		item(c, &(*v)[i])
	}
}
