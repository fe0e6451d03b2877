package api

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/server/wire"
)

// node is an object in the description.
type node = map[string]any

// Described returns the routes, and one more that describes them all in OpenAPI 3.1.
func Described(routes []Route, version string) []Route {
	description := sync.OnceValue(func() node { return describe(routes, version) })
	routes = append(slices.Clip(routes), Route{
		Method: http.MethodGet, Path: "/openapi.json", Summary: "Describe the API", Role: Anyone, Out: node{},
		Handle: func(*Request) (any, error) { return description(), nil },
	})
	return routes
}

// errorResponse is every answer that is not a 200.
type errorResponse struct {
	Type      string     `json:"type"`
	Error     wire.Error `json:"error"`
	RequestID string     `json:"request_id"`
}

func describe(routes []Route, version string) node {
	types, paths := newSchemas(), map[string]node{}
	for _, route := range routes {
		if paths[route.Path] == nil {
			paths[route.Path] = node{}
		}
		paths[route.Path][strings.ToLower(route.Method)] = route.operation(types)
	}
	return node{
		"openapi":  "3.1.0",
		"info":     node{"title": "paddockd", "version": version, "description": "The Managed Agents API, with each session in a Paddock sandbox."},
		"paths":    paths,
		"security": []node{{"key": []string{}}, {"bearer": []string{}}},
		"components": node{
			"schemas": types.named,
			"securitySchemes": node{
				"key":    node{"type": "apiKey", "in": "header", "name": "x-api-key"},
				"bearer": node{"type": "http", "scheme": "bearer"},
			},
		},
	}
}

func (r Route) operation(types *schemas) node {
	operation := node{
		"operationId": strings.ToLower(r.Method) + strings.NewReplacer("/v1/", "_", "/", "_", ".", "_", "{", "", "}", "").Replace(r.Path),
		"summary":     r.Summary,
		"parameters":  r.parameters(),
		"responses": node{
			"200":     node{"description": "Done", "content": types.content(r.Out, false)},
			"default": node{"description": "Failed", "content": types.content(errorResponse{}, false)},
		},
	}
	if r.In != nil {
		operation["requestBody"] = node{"content": types.content(r.In, true)}
	}
	for name, role := range roles {
		if role == r.Needs() {
			operation["x-least-role"] = name
		}
	}
	if r.Needs() == Anyone {
		operation["security"] = []node{}
	}
	return operation
}

func (r Route) parameters() []node {
	parameters := []node{}
	for _, name := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(r.Path, -1) {
		parameters = append(parameters, node{"name": name[1], "in": "path", "required": true, "schema": node{"type": "string"}})
	}
	for _, name := range r.Query {
		schema := node{"type": "string"}
		switch name, _, _ := strings.Cut(name, "["); name {
		case "limit", "version", "agent_version":
			schema = node{"type": "integer"}
		case "include_archived":
			schema = node{"type": "boolean"}
		case "order":
			schema["enum"] = []string{"asc", "desc"}
		case "created_at":
			schema["format"] = "date-time"
		case "types", "statuses", "event_deltas":
			schema = node{"type": "array", "items": schema}
		}
		parameters = append(parameters, node{"name": name, "in": "query", "schema": schema})
	}
	if r.Method == http.MethodPost {
		parameters = append(parameters, node{"name": "Idempotency-Key", "in": "header", "schema": node{"type": "string", "maxLength": mostIdempotencyKey}})
	}
	return parameters
}

func (s *schemas) content(body any, input bool) node {
	switch body := body.(type) {
	case Media:
		return node{string(body): node{}}
	case Form:
		return node{"multipart/form-data": node{"schema": s.object(reflect.TypeOf(body.Parts), true)}}
	}
	return node{"application/json": node{"schema": s.of(reflect.TypeOf(body), input)}}
}
