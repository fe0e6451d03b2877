package npmrc

import (
	"fmt"
	"strings"
	"testing"
)

func describe(input string) string {
	c, err := Parse([]byte(input), func(name string) string { return map[string]string{"TOKEN": "sesame"}[name] })
	if err != nil {
		return "error " + err.Error()
	}
	out := c.Lines
	for _, credential := range c.Credentials {
		out = append(out, fmt.Sprintf("%s is %s to %s %d %s", credential.Key, credential.Value(), credential.Host, credential.Port, credential.Path))
	}
	return strings.Join(append(out, c.Notices...), "|")
}

func TestSavedForms(t *testing.T) {
	const want = "@a:registry=https://a.test/npm/|save-exact=true|//a.test/npm/:_authToken is sesame to a.test 443 /npm/"
	for _, input := range []string{
		"@a:registry=https://a.test/npm/\nsave-exact=true\n//a.test/npm/:_authToken=sesame",
		"\xef\xbb\xbf@a:registry = https://A.test:443/npm \r\nsave-exact\r\n\t//a.test/npm:_authToken = ${TOKEN}${NO?}\r\n",
		"; one\n# two\n\"@a:registry\"='https://a.test/npm/'\nsave-exact=false\nsave-exact=true ; why\n//a.test/npm/:_authToken=\"sesame\" # mine\n[x]\nfund=false",
	} {
		if got := describe(input); got != want {
			t.Errorf("%q gives %q", input, got)
		}
	}
}

func TestCredentials(t *testing.T) {
	const login = "//a.test/:_auth is YWRhOnNlc2FtZQ== to a.test 443 /"
	for input, want := range map[string]string{
		"//a.test/:username=ada\n//a.test/:_password=\"c2VzYW1l\"":                                                            login,
		"registry=https://ada:${TOKEN}@a.test":                                                                                "registry=https://a.test/|" + login,
		"_auth=YWRhOnNlc2FtZQ==\nregistry=https://a.test":                                                                     "registry=https://a.test/|" + login,
		"key=sesame\nproxy=http://a:sesame@p\nscript-shell=x\notp=1\nstrict-ssl=false\n//a.test/:keyfile=k\nfund=\"a\\nb=c\"": "",
	} {
		if got := describe(input); got != want {
			t.Errorf("%q gives %q, want %q", input, got, want)
		}
	}
}

func TestProblemsNameTheLineAndNoSecret(t *testing.T) {
	for input, want := range map[string]string{
		"registry=http://a.test:4873\n//a.test:4873/:_authToken=sesame": "2: the login is left out, because its registry is served over http://",
		"registry=http://ada:sesame@a.test":                             "1: the login is left out, because its registry is served over http://",
		"//a.test/:_authToken=${NO}":                                    "1: the login is left out, because it needs the variable NO",
		"//a.test/:_password=sesame!":                                   "a _password needs a username",
		"//a.test/:_authtoken=sesame":                                   "1: _authtoken is left out",
		"@a:_authToken=sesame":                                          "it does not start with a registry",
		"\nregistry=https://a.test/?token=sesame":                       "error 2: the registry is not",
		"@a:registry=${NO}":                                             "error 1: the registry needs the variable NO",
	} {
		if got := describe(input); !strings.Contains(got, want) || strings.Contains(got, "sesame") || strings.Contains(got, " to a.test") {
			t.Errorf("%q gives %q, want %q", input, got, want)
		}
	}
}
