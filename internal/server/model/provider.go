package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
)

const (
	anthropicName  = "anthropic"
	openAIName     = "openai"
	openRouterName = "openrouter"
)

// provider is an endpoint that serves models.
type provider struct {
	name string
	// baseURL is "" until the operator gives one.
	baseURL     string
	keyVariable string
	keyless     bool
	responses   bool
	// bothAPIs is set if it is known to serve Responses and chat completions.
	bothAPIs bool
	// public is set for a service on the internet, which may be asked to fetch a URL.
	public bool
	header http.Header

	listing singleflight.Group
	mu      sync.Mutex
	// listed holds the context size of each model that the endpoint has, or 0. It is replaced, never changed.
	listed map[string]int64
}

// builtIn gives each provider's base URL. None is assumed for a program on this machine, lest a client reach a port that is another's.
var builtIn = map[string]string{
	anthropicName: "https://api.anthropic.com", openAIName: "https://api.openai.com/v1", openRouterName: "https://openrouter.ai/api/v1",
	"ollama": "", "vllm": "",
}

var (
	providerPattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	variablePattern = regexp.MustCompile(`^([A-Za-z_]\w*)?$`)
)

func newProviders(configs map[string]ProviderConfig, getenv func(string) string) (map[string]*provider, error) {
	all := map[string]ProviderConfig{}
	for name := range builtIn {
		all[name] = ProviderConfig{}
	}
	maps.Copy(all, configs)
	providers := map[string]*provider{}
	for name, config := range all {
		p, err := newProvider(name, config, getenv)
		if err != nil {
			return nil, fmt.Errorf("models.providers.%s: %w", name, err)
		}
		providers[name] = p
	}
	return providers, nil
}

func newProvider(name string, config ProviderConfig, getenv func(string) string) (*provider, error) {
	usualURL, known := builtIn[name]
	switch {
	case !providerPattern.MatchString(name):
		return nil, errors.New("a provider's name has up to 32 lower-case letters, digits, - and _")
	case !known && config.BaseURL == "":
		return nil, errors.New("base_url is required")
	case !variablePattern.MatchString(config.KeyVariable):
		return nil, errors.New("key_variable must be the name of a variable, without a $")
	case config.API != "" && (name == anthropicName || config.API != "chat" && config.API != "responses"):
		return nil, errors.New(`api is "chat" or "responses", and only for OpenAI-compatible endpoints`)
	}
	given, err := cleanURL(config.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("base_url %w", err)
	}
	p := &provider{name: name, keyVariable: config.KeyVariable, keyless: config.Keyless || known && usualURL == "", header: http.Header{}}
	if prefix := strings.ToUpper(name); known {
		variable, err := cleanURL(getenv(prefix + "_BASE_URL"))
		if err != nil {
			return nil, fmt.Errorf("%s_BASE_URL %w", prefix, err)
		} else if given != "" && variable != "" && given != variable {
			return nil, fmt.Errorf("base_url and %s_BASE_URL differ, so a key might go to the wrong one; keep only one", prefix)
		}
		given, p.keyVariable = cmp.Or(given, variable), cmp.Or(p.keyVariable, prefix+"_API_KEY")
	}
	p.baseURL = cmp.Or(given, usualURL)
	p.public = p.baseURL == usualURL || name == anthropicName
	// OpenAI's newer models cannot both reason and call tools in chat completions.
	p.responses = config.API == "responses" || config.API == "" && name == openAIName && p.public
	p.bothAPIs = known && config.API == ""
	for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
		if name == openAIName && getenv(variable) != "" {
			p.header.Set(header, getenv(variable))
		}
	}
	return p, nil
}

// cleanURL spells a base URL in one way. Its error does not quote it, since it may hold a password.
func cleanURL(given string) (string, error) {
	if given = strings.TrimSpace(given); given == "" {
		return "", nil
	}
	u, err := url.Parse(given)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(given, "?#") {
		return "", errors.New("must be an http or https URL without a user, a query or a fragment")
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return strings.TrimRight(u.String(), "/"), nil
}
