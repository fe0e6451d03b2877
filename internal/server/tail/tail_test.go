package tail

import "testing"

func TestOnlyTheEndIsKept(t *testing.T) {
	w := Writer{Most: 4}
	for _, step := range [][2]string{{"ab", "ab"}, {"cde", "bcde"}, {"0123456789", "6789"}, {"éxyz", "xyz"}} {
		if n, err := w.Write([]byte(step[0])); n != len(step[0]) || err != nil || w.String() != step[1] {
			t.Errorf("after %q: got %d, %v and %q, want %q", step[0], n, err, w.String(), step[1])
		}
	}
}
