package secret

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/policy"
)

func add(v *Vault, name, value string) (*Secret, error) {
	return v.Add(policy.Setting[policy.Secret]{Value: policy.Secret{Env: name}}, func() (string, error) { return value, nil })
}

func vaultOf(t *testing.T, values ...string) *Vault {
	t.Helper()
	v := NewVault("/project")
	for i, value := range values {
		if _, err := add(v, fmt.Sprint("KEY", i), value); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func TestValuesLoadAsSaved(t *testing.T) {
	for _, raw := range []string{"hunter2-long", "hunter2-long\n", "\ufeffhunter2-long\r\n", " hunter2-long \t\n\n"} {
		if value, err := parseValue(raw); err != nil || value.Reveal() != "hunter2-long" {
			t.Errorf("%q: %v", raw, err)
		}
	}
	for raw, want := range map[string]string{
		" \n": "no value", "hunter2": "shorter", "hunter2-long\rX: 1": "one line", "hunter2-long\x00": "printable",
		"hunter2\u200b-long": "printable", "\xff\xfeh\x00": "UTF-16", strings.Repeat("hunter2", 3000): "larger",
	} {
		if _, err := parseValue(raw); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: got %v, want %q", raw, err, want)
		}
	}
}

func TestNothingPrintsAValue(t *testing.T) {
	v := vaultOf(t, "hunter2-long")
	value, _ := v.Secrets()[0].Value()
	masker := v.Masker()
	masker.Next([]byte("hunter2-lon"))
	for _, holder := range []any{v, v.Secrets(), value, &value, masker, struct{ hidden Value }{value}, struct{ Shown Value }{value}} {
		encoded, err := json.Marshal(holder)
		out := string(encoded)
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			out += fmt.Sprintf(verb, holder)
		}
		if err != nil || strings.Contains(out, "hunter2") || strings.Contains(out, fmt.Sprintf("%x", "hunter2")) {
			t.Errorf("%T prints as %s (%v)", holder, out, err)
		}
	}
}

func TestPlaceholderKeepsOnlyAPublicPrefix(t *testing.T) {
	of := func(value string) string { return vaultOf(t, value).Secrets()[0].Placeholder }
	body := of("unknown_kind")
	for _, prefix := range strings.Fields(publicPrefixes) {
		if got := of(prefix + "SomethingPrivate"); got != prefix+body {
			t.Errorf("got %s, want %s", got, prefix+body)
		}
	}
	v := vaultOf(t, "first-value", "first-value")
	if _, err := add(v, "KEY0", "other-value"); err == nil || v.Secrets()[1].Placeholder == body {
		t.Error("two secrets can share a placeholder")
	}
}

func TestRedactKnowsCommonEncodings(t *testing.T) {
	const value = `a/b+c"d<e f=0123456789`
	v := vaultOf(t, value)
	quoted, _ := json.Marshal(value)
	for _, form := range []string{value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1 : len(quoted)-1]), `a\/b+c\"d<e f=0123456789`} {
		if got, want := v.Redact("("+form+")"), "("+strings.Repeat("*", len(form))+")"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		if got := v.Redact(base64.StdEncoding.EncodeToString([]byte(user + value + ":"))); strings.Count(got, "*") < len(value)*4/3-1 {
			t.Errorf("got %s", got)
		}
	}
	if got := (*Vault)(nil).Redact(value); got != value {
		t.Errorf("a nil vault gave %s", got)
	}
}

func TestStreamsAreMaskedHoweverTheyAreCut(t *testing.T) {
	v := vaultOf(t, "abababab", "abab-cdcdcd", "cd cd cd cd")
	pieces := []string{"ab", "abab", "-", "cd", "cdcdcd", " ", "cd cd", "\n", "abababab"}
	random, masker := rand.New(rand.NewPCG(1, 2)), v.Masker()
	for range 5000 {
		var whole, got string
		for range random.IntN(12) {
			whole += pieces[random.IntN(len(pieces))]
		}
		for rest := whole; rest != ""; {
			n := random.IntN(min(len(rest), 9) + 1)
			got, rest = got+string(masker.Next([]byte(rest[:n]))), rest[n:]
		}
		if got += string(masker.End(nil)); got != v.Redact(whole) || strings.Contains(got, "abababab") {
			t.Fatalf("%q became %q, want %q", whole, got, v.Redact(whole))
		}
	}
}

func TestWhatIsKeptBackGivesNoValueAway(t *testing.T) {
	v := vaultOf(t, "ghp_Private123")
	for text, want := range map[string]string{
		"data: x\n\n": "data: x\n\n", "a name": "a name", "see gh": "see ", "ghost": "ghost", "ghp_Priv\n": "ghp_Priv\n",
		"right ghp_Priv": "right ", "wrong ghp_Prix": "wrong ", "ghp_Private123": "**************",
	} {
		if got := string(v.Masker().Next([]byte(text))); got != want {
			t.Errorf("of %q, %q passed, want %q", text, got, want)
		}
	}
}

func TestRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, reads := NewVault("/project"), 0
		var failure error
		s, err := v.Add(policy.Setting[policy.Secret]{Value: policy.Secret{TTL: time.Hour}}, func() (string, error) {
			reads++
			time.Sleep(time.Second)
			return fmt.Sprint("the-value-", reads), failure
		})
		if err != nil {
			t.Fatal(err)
		}
		useTogether := func(want string, wantReads int) {
			t.Helper()
			var users sync.WaitGroup
			for range 5 {
				users.Go(func() {
					if value, err := s.Value(); !errors.Is(err, failure) || err == nil && value.Reveal() != want {
						t.Errorf("got error %v or another value, want %q", err, want)
					}
				})
			}
			if users.Wait(); reads != wantReads {
				t.Fatalf("the source was read %d times, want %d", reads, wantReads)
			}
		}
		useTogether("the-value-1", 1)
		masker := v.Masker()
		time.Sleep(time.Hour)
		useTogether("the-value-2", 2)
		time.Sleep(time.Hour)
		failure = errors.New("locked")
		useTogether("", 3)
		failure = nil
		useTogether("the-value-4", 4)
		if got := masker.Redact("the-value-1 the-value-4"); got != "*********** ***********" {
			t.Errorf("got %s", got)
		}
	})
}
