package web

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/wire"
)

func TestASearchIsFilteredAndItsFailuresAreTheOperators(t *testing.T) {
	t.Parallel()
	searx := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		_, password, _ := in.BasicAuth()
		switch query := in.FormValue("q"); {
		case in.URL.Path != "/searx/search" || in.FormValue("format") != "json" || password != "hidden" || query == "forbidden":
			out.WriteHeader(http.StatusForbidden)
		case query == "moved":
			http.Redirect(out, in, "/searx/search?format=json&q=a", http.StatusFound)
		case query == "html":
			_, _ = io.WriteString(out, "<html>")
		case query == "down":
			_, _ = io.WriteString(out, `{"results":[],"unresponsive_engines":[["one","timeout"]]}`)
		default:
			_, _ = fmt.Fprintf(out, `{"query":"a","number_of_results":0,"answers":[],"unresponsive_engines":[],"results":[
				{"url":"https://docs.a.test/blog/1","title":%q,"content":"One\n\n2. two","publishedDate":"2025-01-02T00:00:00","engines":["one"],"score":1.5},
				{"url":"https://a.test/blogger","title":"Two","content":"","publishedDate":null},
				{"url":"magnet:?xt=1","title":"Three"}, {"url":null},
				{"url":"https://aa.test/blog","title":"Four"}]}`, query)
		}
	}))
	defer searx.Close()
	endpoint := strings.Replace(searx.URL, "//", "//user:hidden@", 1) + "/searx/"
	const failed = "web_search: the search service has failed; the server's log has the cause"
	const first = "\nhttps://docs.a.test/blog/1\npublished 2025-01-02\nOne 2. two\n\n"
	for _, test := range []struct {
		query        string
		options      wire.WebOptions
		want, logged string
	}{
		{query: "a &b !wiki", want: `1. a &b "!wiki"` + first + "2. Two\nhttps://a.test/blogger\n\n3. Four\nhttps://aa.test/blog"},
		{query: "q", options: wire.WebOptions{AllowedDomains: []string{"a.test/blog", "c.test"}}, want: "1. q site:a.test OR site:c.test" + first + "[2 left out by the tool's allowed_domains]"},
		{query: "q", options: wire.WebOptions{BlockedDomains: []string{"a.test"}}, want: "1. Four\nhttps://aa.test/blog\n\n[2 left out by the tool's blocked_domains]"},
		{query: " ", want: "web_search: query must have 1 to 1000 bytes"},
		{query: "down", want: "web_search: nothing was found, and 1 search engines did not answer; try again later"},
		{query: "forbidden", want: failed, logged: "search.formats"},
		{query: "moved", want: failed, logged: "302"},
		{query: "html", want: failed, logged: "not SearXNG's JSON"},
	} {
		var log strings.Builder
		input, _ := json.Marshal(searchInput{test.query})
		result := new(Tools).Search(t.Context(), endpoint, Call{Options: test.options, Input: input, Log: slog.New(slog.NewTextHandler(&log, nil))})
		if got := result.Content[0].Text; got != test.want || result.IsError != strings.HasPrefix(got, "web_search:") ||
			!strings.Contains(log.String(), test.logged) || strings.Contains(log.String(), "hidden") {
			t.Errorf("%s: got %q\nwant %q\nlog: %s", test.query, got, test.want, &log)
		}
	}
}
