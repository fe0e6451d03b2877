package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/server/servertest"
)

// description is /openapi.json.
type description struct {
	routes  map[string]*described
	schemas map[string]*jsonschema.Schema
}

type describedBody struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

type described struct {
	// name is such as "GET /v1/agents/{agent_id}".
	name                 string
	OperationID, Summary string
	Parameters           []struct{ Name, In string }
	RequestBody          describedBody
	Responses            map[string]describedBody
}

func (r *rig) description() description {
	r.t.Helper()
	var document struct {
		OpenAPI    string
		Paths      map[string]map[string]*described
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}
	text := strings.ReplaceAll(r.do("", "GET", "/openapi.json", "").Body, "#/components/schemas/", "#/$defs/")
	if err := json.Unmarshal([]byte(text), &document); err != nil || document.OpenAPI != "3.1.0" {
		r.t.Fatalf("got %v in %.200s", err, text)
	}
	d := description{map[string]*described{}, document.Components.Schemas}
	for path, methods := range document.Paths {
		for method, route := range methods {
			route.name = strings.ToUpper(method) + " " + path
			d.routes[route.name] = route
		}
	}
	return d
}

// shapeOf drops a request's query, its body and the names of its placeholders.
func shapeOf(request string) string {
	return placeholder.ReplaceAllString(regexp.MustCompile(`^\w+ [^ ?]+`).FindString(request), "{}")
}

func (d description) routeOf(t *testing.T, request string) *described {
	t.Helper()
	for name, route := range d.routes {
		if shapeOf(name) == shapeOf(request) {
			return route
		}
	}
	t.Fatalf("the description lacks %s", request)
	return nil
}

func (d description) validate(schema *jsonschema.Schema, text string) error {
	whole := &jsonschema.Schema{Defs: d.schemas, AllOf: []*jsonschema.Schema{schema}}
	resolved, err := whole.Resolve(nil)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}

// check holds a request that has succeeded, and its answer, to their schemas.
func (d description) check(t *testing.T, route *described, request string, response servertest.Response) {
	t.Helper()
	if _, body, found := strings.Cut(request, " {"); found {
		if err := d.validate(route.RequestBody.Content["application/json"].Schema, "{"+body); err != nil {
			t.Errorf("%s: %v", request, err)
		}
	}
	if schema := route.Responses["200"].Content["application/json"].Schema; schema != nil {
		if err := d.validate(schema, response.Body); err != nil {
			t.Errorf("%s: %v\nin %s", route.name, err, response.Body)
		}
	}
}

func TestEveryRouteIsDescribedAndInTheManual(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	api := r.description()
	listed := map[string]bool{}
	// Several methods may share a path, as in `GET`, `DELETE /v1/files/{file_id}`.
	for _, row := range regexp.MustCompile("((?:`[A-Z]+`, )*`[A-Z]+) (/[^`]*)`").FindAllStringSubmatch(repositoryFile(t, "docs/api.md"), -1) {
		for _, method := range regexp.MustCompile(`\w+`).FindAllString(row[1], -1) {
			listed[shapeOf(method+" "+row[2])] = true
		}
	}
	ids := map[string]bool{}
	for name, route := range api.routes {
		if !listed[shapeOf(name)] {
			t.Errorf("docs/api.md lacks `%s`", name)
		}
		if route.Summary == "" || ids[route.OperationID] {
			t.Errorf("%s has no summary, or another's operationId", name)
		}
		ids[route.OperationID] = true
		if answer, ok := route.Responses["200"].Content["application/json"]; ok && answer.Schema.Ref == "" && answer.Schema.Type == "" {
			t.Errorf("%s does not say what it answers", name)
		}
	}
	for name := range api.schemas {
		if !regexp.MustCompile(`^[A-Z][A-Za-z]*$`).MatchString(name) {
			t.Errorf("a schema is named %s", name)
		}
	}
	failure := api.routes["GET /v1/paddock/me"].Responses["default"].Content["application/json"].Schema
	must(t, api.validate(failure, r.do("", "GET", "/v1/paddock/me", "").Body))
	if api.validate(failure, `{"type": "error"}`) == nil {
		t.Error("the schema takes half an error")
	}
}
