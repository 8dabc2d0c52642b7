package management

import (
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type hopForm struct {
	Exchange string        `json:"exchange"`
	Type     string        `json:"type"`
	Bindings int           `json:"bindings"`
	Note     string        `json:"note"`
	Matched  []verdictForm `json:"matched"`
	Missed   []verdictForm `json:"missed"`
}

type verdictForm struct {
	rabbitjson.Binding
	Why string `json:"why"`
}

func showVerdicts(verdicts []core.Verdict) []verdictForm {
	forms := make([]verdictForm, len(verdicts))
	for i, v := range verdicts {
		forms[i] = verdictForm{rabbitjson.ShowBinding("", v.BindingSpec), v.Why}
	}
	return forms
}

// explainRoute says where a message would go, and publishes nothing.
func explainRoute(c *call, s *core.Session) error {
	var key string
	var props message.Properties
	if err := c.read(func(o *object) { key, props = o.Short("routing_key"), readProperties(o) }); err != nil {
		return err
	}
	if err := c.checkNesting(props.Headers()); err != nil {
		return err
	}
	e, err := s.Explain(message.New(c.exchange("exchange"), key, props, nil))
	if err != nil {
		return err
	}
	hops := make([]hopForm, len(e.Hops))
	for i, h := range e.Hops {
		hops[i] = hopForm{h.Exchange, h.Kind, h.Bindings, h.Note, showVerdicts(h.Matched), showVerdicts(h.Missed)}
	}
	return answer(c, struct {
		Queues  []string  `json:"queues"`
		Refusal string    `json:"refusal"`
		Hops    []hopForm `json:"hops"`
	}{rabbitjson.NotNil(e.Queues), e.Refusal, hops})
}
