package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/server/web/domain"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostQuery   = 1000
	mostAnswer  = 2 << 20
	mostResults = 10
	// mostSites of allowed_domains go into a query, so that there is something left after the filter.
	mostSites = 8
)

// searcher follows no redirect: SearXNG answers some queries with one to another site.
var searcher = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type searchInput struct {
	Query string `json:"query"`
}

// findings is a part of SearXNG's JSON.
type findings struct {
	Results []struct {
		URL, Title, Content string
		Published           string `json:"publishedDate"`
	}
	Unresponsive []json.RawMessage `json:"unresponsive_engines"`
}

// Search is web_search. endpoint is the operator's, so no policy applies to it.
func (t *Tools) Search(ctx context.Context, endpoint string, c Call) wire.ToolResult {
	return run(ctx, t.share(c.Workspace), wire.WebSearch, c.Input, func(in searchInput) (string, error) {
		if endpoint == "" {
			return "", errors.New("the server no longer has a SearXNG endpoint for this workspace")
		}
		query, err := queryFor(in.Query, c.Options.AllowedDomains)
		if err != nil {
			return "", err
		}
		found, err := ask(ctx, endpoint, query)
		if err != nil {
			if ctx.Err() == nil {
				c.Log.Warn("a search at searxng_url has failed", "workspace", c.Workspace, "error", err)
			}
			return "", errors.New("the search service has failed; the server's log has the cause")
		}
		return found.show(c.Options)
	})
}

func queryFor(given string, allowed []string) (string, error) {
	// A word that starts with ! would pick one of the operator's engines, which may search private data.
	var words []string
	for word := range strings.FieldsSeq(printable(strings.ReplaceAll(given, "\r", " "))) {
		if strings.HasPrefix(word, "!") {
			word = `"` + word + `"`
		}
		words = append(words, word)
	}
	if len(words) == 0 || len(given) > mostQuery {
		return "", fmt.Errorf("query must have 1 to %d bytes", mostQuery)
	}
	if len(allowed) > 0 && len(allowed) <= mostSites {
		var sites []string
		for _, entry := range allowed {
			d, _ := domain.Parse(entry) // it was checked when it was stored
			sites = append(sites, "site:"+d.Name)
		}
		words = append(words, strings.Join(sites, " OR "))
	}
	return strings.Join(words, " "), nil
}

// ask's error is for the operator, and holds neither the query nor a password.
func ask(ctx context.Context, endpoint, query string) (found findings, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	address := strings.TrimSuffix(strings.TrimRight(endpoint, "/"), "/search") + "/search?" + url.Values{"q": {query}, "format": {"json"}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return found, errors.Unwrap(err)
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := searcher.Do(request)
	if err != nil {
		return found, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return found, errors.New("it answered 403; add json to search.formats in its settings.yml")
	} else if response.StatusCode != http.StatusOK {
		return found, fmt.Errorf("it answered %d", response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, mostAnswer)).Decode(&found); err != nil || found.Results == nil {
		return found, fmt.Errorf("its answer is not SearXNG's JSON, of at most %d MiB: %w", mostAnswer>>20, cmp.Or(err, errors.New("it has no results field")))
	}
	return found, nil
}

func (f findings) show(options wire.WebOptions) (string, error) {
	var shown []string
	left := 0
	for _, result := range f.Results {
		u, err := url.Parse(result.URL)
		switch {
		case err != nil || usualPorts[u.Scheme] == "" || len(result.URL) > mostURL/4 || len(shown) == mostResults:
		case domain.Check(options, u) != nil:
			left++
		default:
			entry := fmt.Sprintf("%d. %.200s\n%s", len(shown)+1, oneLine(result.Title), u)
			if result.Published != "" {
				entry += fmt.Sprintf("\npublished %.10s", oneLine(result.Published))
			}
			shown = append(shown, strings.TrimSpace(fmt.Sprintf("%s\n%.600s", entry, oneLine(result.Content))))
		}
	}
	switch {
	case len(f.Results) == 0 && len(f.Unresponsive) > 0:
		return "", fmt.Errorf("nothing was found, and %d search engines did not answer; try again later", len(f.Unresponsive))
	case len(shown) == 0:
		shown = append(shown, "Nothing was found.")
	}
	if left > 0 && len(options.AllowedDomains) > 0 {
		shown = append(shown, fmt.Sprintf("[%d left out by the tool's allowed_domains]", left))
	} else if left > 0 && len(options.BlockedDomains) > 0 {
		shown = append(shown, fmt.Sprintf("[%d left out by the tool's blocked_domains]", left))
	}
	return strings.Join(shown, "\n\n"), nil
}

// oneLine keeps a result's text from passing for another result.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
