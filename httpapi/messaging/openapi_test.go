package messaging_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
)

type operation struct {
	OperationID, Summary string
	Parameters           []struct{ Name, In string }
	Responses            map[string]struct{ Description string }
}

type document struct {
	Paths      map[string]map[string]operation
	Components struct {
		Schemas map[string]struct{ Required []string }
	}
}

// operations returns the documented ones, by method and path.
func operations(c client) map[string]operation {
	all := make(map[string]operation)
	for path, methods := range decode[document](c.do("GET /openapi.json", ""), 200).Paths {
		for method, op := range methods {
			all[strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/v1")] = op
		}
	}
	return all
}

func TestOpenAPIDescribesWhatIsServed(t *testing.T) {
	_, c := start(t, warren.Config{})
	c = c.with("Authorization", "")
	answer := c.do("GET /openapi.json", "")
	schemas := decode[document](answer, 200).Components.Schemas
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(answer.body, -1) {
		if _, ok := schemas[ref[1]]; !ok {
			t.Errorf("%s is not defined", ref[0])
		}
	}
	equal(t, "required", schemas["Extension"].Required, []string{"lease", "for"})

	ids := make(map[string]bool)
	for call, op := range operations(c) {
		if ids[op.OperationID] || op.Summary == "" || len(op.Responses) < 2 {
			t.Errorf("%s is described as %+v", call, op)
		}
		ids[op.OperationID] = true
		var names []string
		for _, p := range op.Parameters {
			if p.In == "path" {
				call = strings.Replace(call, "{"+p.Name+"}", "x", 1)
			} else if p.In == "query" && p.Name != "vhost" {
				names = append(names, p.Name)
			}
		}
		equal(t, "wildcards left in "+call, strings.Contains(call, "{"), false)
		c.do(call+"?unknown=1", "").refused(400, "takes "+strings.Join(append(names, "vhost"), ", "))
	}
}
