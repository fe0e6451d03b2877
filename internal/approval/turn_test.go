package approval

import (
	"context"
	"fmt"
	"slices"
	"testing"
)

func TestProgramIsToldOfTheTurn(t *testing.T) {
	var told Inquiry
	var answer Answer
	program := func(_ context.Context, q Inquiry) (Verdict, error) {
		told = q
		return Verdict{Answer: answer}, nil
	}
	inBubble(t, Config{Program: program}, func(f *fixture) {
		hosts := 0
		expect := func(next Answer, denials int, asked ...string) {
			t.Helper()
			answer, hosts = next, hosts+1
			if f.Ask(fmt.Sprint("h", hosts), 443); told.Denials != denials || !slices.Equal(told.UserAsked, asked) {
				t.Errorf("question %d: got %+v, want %d denials and %q", hosts, told, denials, asked)
			}
		}
		expect(Deny, 0)
		f.BeginTurn("one")
		expect(Deny, 0, "one")
		expect(Once, 1, "one")
		expect(Deny, 1, "one")
		expect("", 1, "one")
		expect(Deny, 1, "one")
		expect(Once, 2, "one")
		expect(Once, 2, "one")
		f.EndTurn()
		expect(Deny, 0, "one")
		f.BeginTurn("two")
		expect(Once, 0, "one", "two")
	})
}
