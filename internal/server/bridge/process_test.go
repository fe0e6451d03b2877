package bridge

import (
	"strings"
	"testing"
)

func TestAProcessSaysWhyItHasEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	for script, want := range map[string]string{
		`read line; echo noise; echo "$line"; echo out of luck >&2; exit 3`:    "exit status 3: out of luck",
		`read line; echo "$line"; head -c 20000000 /dev/zero; exec sleep 1000`: "more than 16 MiB",
	} {
		p, err := startProcess(t.Context(), r, Command{Args: []string{"sh", "-c", script}})
		must(t, err)
		must(t, p.send(object{"a": 1}))
		var lines string
		err = p.read(func(line []byte) error { lines += string(line); return nil })
		if lines != `{"a":1}` || !strings.Contains(err.Error(), want) {
			t.Errorf("read %q and then %v, want %q", lines, err, want)
		}
	}
}
