package wire

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// CheckUnambiguous takes valid JSON. It refuses a name that comes twice, since the next reader may take the one that was
// not checked or shown, and a depth that some readers cannot follow.
func CheckUnambiguous(data []byte) error { return checkOnce(gjson.ParseBytes(data), 0) }

func checkOnce(value gjson.Result, depth int) error {
	const mostDepth = 100
	if value.Type != gjson.JSON {
		return nil
	} else if depth == mostDepth {
		return fmt.Errorf("it is nested more than %d deep", mostDepth)
	}
	had := map[string]bool{}
	for name, part := range value.ForEach {
		if value.IsObject() && had[name.Str] {
			return fmt.Errorf("the name %.100q comes twice in one object", name.Str)
		} else if err := checkOnce(part, depth+1); err != nil {
			return err
		}
		had[name.Str] = true
	}
	return nil
}
