package policy

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

const dotenv = `# comment
A=plain words # comment
export B = 'it is $A # \n'
exported=a#b
C="two\nlines \"q\" C:\dir" # comment
D="first
second"

E=
F=${A}=1
`

func TestParseDotenv(t *testing.T) {
	want := map[string]string{
		"A": "plain words", "B": `it is $A # \n`, "exported": "a#b",
		"C": "two\nlines \"q\" C:\\dir", "D": "first\nsecond", "E": "", "F": "${A}=1",
	}
	padded := strings.Replace(strings.ReplaceAll(dotenv, "\n", "  \r\n"), "first  ", "first", 1)
	for _, doc := range []string{dotenv, "\ufeff" + padded, strings.TrimSpace(dotenv)} {
		if got, err := ParseDotenv([]byte(doc), ".env"); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestDotenvErrorsGiveTheLineAndNoValue(t *testing.T) {
	for _, line := range []string{"hunter2", "hunter2\nB=1", "hunter2+/=", "B='hunter2", `B="hunter2\"`, `B="a"hunter2`, "B=hunter2\x00"} {
		_, err := ParseDotenv([]byte("A='1\n2'\n"+line), ".env")
		if wantError(t, err, ".env:3: "); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the value", err)
		}
	}
}

func writeDotenv(vars map[string]string) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	var doc []byte
	for name, value := range vars {
		doc = append(doc, name+`="`+escape.Replace(value)+"\"\n"...)
	}
	return doc
}

func TestAnyQuotedValueSurvives(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		vars := rapid.MapOf(rapid.StringMatching(`[A-Z_][a-z0-9]*`), rapid.StringMatching(`[a-z é#$='"\\\n\r\t]*`)).Draw(t, "vars")
		if got, err := ParseDotenv(writeDotenv(vars), ".env"); err != nil || !maps.Equal(got, vars) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzParseDotenv(f *testing.F) {
	f.Add([]byte(dotenv))
	f.Fuzz(func(t *testing.T, data []byte) {
		vars, err := ParseDotenv(data, ".env")
		if err != nil {
			checkShowable(t, err)
		} else if again, err := ParseDotenv(writeDotenv(vars), ".env"); err != nil || !maps.Equal(again, vars) {
			t.Errorf("%q came back as %q, %v", vars, again, err)
		}
	})
}
