package messaging

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/warrenmq/warren/httpapi/api"
)

// The parts of an OpenAPI 3.1 document.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		Schemas         schemas                      `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	}
	operation struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Security    []map[string][]string `json:"security"`
		Parameters  []parameter           `json:"parameters,omitempty"`
		RequestBody *payload              `json:"requestBody,omitempty"`
		Responses   map[string]*payload   `json:"responses"`
	}
	parameter struct {
		Name        string  `json:"name"`
		In          string  `json:"in"`
		Required    bool    `json:"required,omitempty"`
		Description string  `json:"description,omitempty"`
		Schema      *schema `json:"schema"`
	}
	payload struct {
		Description string                        `json:"description,omitempty"`
		Content     map[string]map[string]*schema `json:"content,omitempty"`
	}
)

func openAPI(c *call, _, _ *none) (*api.Table, error) {
	data, err := c.server.openAPI()
	if err != nil {
		return nil, err
	}
	c.W.Header()["Content-Type"] = jsonType
	_ = c.Send(data) // nothing to do for a client that has gone
	return nil, nil
}

func (s *Server) makeOpenAPI() ([]byte, error) {
	doc := document{
		OpenAPI: "3.1.0",
		Info:    map[string]string{"title": "warren HTTP messaging", "version": cmp.Or(s.options.Version, "1")},
		Paths:   make(map[string]map[string]operation),
		Components: components{Schemas: make(schemas), SecuritySchemes: map[string]map[string]string{
			"password":   {"type": "http", "scheme": "basic"},
			"token":      {"type": "http", "scheme": "bearer"},
			"tokenInURL": {"type": "apiKey", "in": "query", "name": "token"},
		}},
	}
	for _, r := range s.routes {
		if doc.Paths[r.path] == nil {
			doc.Paths[r.path] = make(map[string]operation)
		}
		doc.Paths[r.path][strings.ToLower(r.method)] = r.describe(doc.Components.Schemas)
	}
	return json.MarshalIndent(doc, "", " ")
}

func newPayload(description, contentType string, s *schema) *payload {
	return &payload{description, map[string]map[string]*schema{contentType: {"schema": s}}}
}

func (r *route) describe(all schemas) operation {
	op := operation{ID: r.id, Summary: r.summary, Parameters: r.describeParams(all), Responses: map[string]*payload{
		"default": newPayload("An error. A 429 or a 503 has Retry-After.", api.ProblemType, all.of(reflect.TypeFor[api.Problem]())),
	}}
	if op.Security = []map[string][]string{}; !r.public {
		op.Security = append(op.Security, map[string][]string{"password": {}}, map[string][]string{"token": {}})
	}
	if r.events {
		op.Security = append(op.Security, map[string][]string{"tokenInURL": {}})
	}
	if r.carries == oneMessage {
		op.RequestBody = newPayload("The message's body, byte for byte.", "*/*", &schema{Type: "string", Format: "binary"})
	} else if r.request != reflect.TypeFor[none]() {
		op.RequestBody = newPayload("", "application/json", all.of(r.request))
	}
	for i, status := range r.statuses {
		response := &payload{Description: http.StatusText(status)}
		if r.events {
			response = newPayload("Server-sent events, each with this as its data.", "text/event-stream", all.of(r.answers))
		} else if i > 0 {
			response = newPayload("Nothing new was made.", "application/json", all.of(r.answers))
		} else if status != http.StatusNoContent {
			response = newPayload(response.Description, "application/json", all.of(r.answers))
		}
		op.Responses[strconv.Itoa(status)] = response
	}
	return op
}

func (r *route) describeParams(all schemas) (list []parameter) {
	text := &schema{Type: "string"}
	if r.wildcard != "" {
		list = append(list, parameter{Name: r.wildcard, In: "path", Required: true, Schema: text})
	}
	for _, name := range slices.Sorted(maps.Keys(r.params)) {
		p := parameter{Name: name, In: "query", Schema: all.field(r.params[name].StructField)}
		p.Description, p.Schema.Description = p.Schema.Description, ""
		list = append(list, p)
	}
	if !r.public {
		list = append(list, parameter{Name: "vhost", In: "query", Description: "A token's own, or else /, by default.", Schema: text})
	}
	if r.carries != noMessage {
		list = append(list, parameter{Name: "Idempotency-Key", In: "header", Description: "Makes a retry within 10 minutes store nothing.", Schema: text})
	}
	if r.events {
		list = append(list, parameter{Name: "Last-Event-ID", In: "header", Description: "Resumes after this event.", Schema: text})
	}
	return list
}
