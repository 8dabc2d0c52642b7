package messaging

import (
	"cmp"
	"net/http"
	"reflect"
	"strings"
)

// route is one operation. Both the handling of its requests and its part of the
// OpenAPI document come from this.
type route struct {
	method, path string
	id, summary  string
	statuses     []int // of success, the usual one first; 200 by default
	carries      cargo
	events       bool // it answers with server-sent events
	public       bool // it needs no login

	// Set by handle.
	wildcard         string // the name in the path
	params           map[string]*param
	request, answers reflect.Type
	serve            func(*call) error
}

// cargo says whether a request's body holds messages.
type cargo uint8

const (
	noMessage cargo = iota
	oneMessage
	manyMessages
)

type (
	// none stands for no parameters, no body or no answer.
	none struct{}
	// rawBody is a body that is not decoded.
	rawBody []byte
)

// handle completes a route with its handler, which takes the query parameters and
// the body. Its answer is sent once all that it has changed is safe. A handler that
// has answered by itself returns nil and no error.
func handle[P, B, A any](r route, handler func(*call, *P, *B) (*A, error)) *route {
	var defaults P
	r.params, r.request, r.answers = paramsOf(&defaults), reflect.TypeFor[B](), reflect.TypeFor[A]()
	if _, rest, ok := strings.Cut(r.path, "{"); ok {
		r.wildcard, _, _ = strings.Cut(rest, "}")
	}
	if r.statuses == nil {
		r.statuses = []int{http.StatusOK}
	}
	r.serve = func(c *call) error {
		params, body := defaults, new(B)
		if err := c.begin(reflect.ValueOf(&params).Elem()); err != nil {
			return err
		}
		if err := readInto(c, body); err != nil {
			return err
		}
		result, err := handler(c, &params, body)
		if result == nil || err != nil {
			return err
		}
		if !r.public {
			if err := c.Session.AwaitSafe(); err != nil {
				return err
			}
		}
		if status := cmp.Or(c.status, r.statuses[0]); status == http.StatusNoContent {
			c.W.WriteHeader(status)
		} else {
			_ = answer(c, status, result) // nothing to do for a client that has gone
		}
		return nil
	}
	return &r
}

func (c *call) begin(params reflect.Value) error {
	if err := c.readQuery(c.R.URL.RawQuery, params); err != nil || c.route.public {
		return err
	}
	if err := c.login(); err != nil {
		return err
	}
	// The core would drop line ends from a name in some calls and not in others.
	if c.name = c.R.PathValue(c.route.wildcard); strings.ContainsAny(c.name, "\r\n") {
		return badRequest("the name %.60q holds a line end: remove it", c.name)
	}
	return checkShort("the name", c.name)
}

func readInto[B any](c *call, body *B) error {
	data, err := c.readBody()
	if err != nil {
		return err
	}
	if raw, ok := any(body).(*rawBody); ok {
		*raw = data
		return nil
	}
	return decodeJSON(data, body, c.route.carries == manyMessages)
}
