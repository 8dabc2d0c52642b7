package management

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

// problem returns a refusal whose title is RabbitMQ's "error".
func problem(status int, title, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: title, Detail: fmt.Sprintf(format, args...)}
}

var errNotFound = problem(http.StatusNotFound, "Object Not Found", "Not Found")

func badRequest(format string, args ...any) error {
	return front.Problem(http.StatusBadRequest, format, args...)
}

// notAuthorised is a missing right. RabbitMQ spells a failed login with a z.
func notAuthorised(format string, args ...any) *api.Problem {
	return problem(http.StatusUnauthorized, "not_authorised", format, args...)
}

// lacking returns the handler for writing what warren does not have.
func lacking(reason string) func(*call) error {
	return func(*call) error { return badRequest("%s", reason) }
}

// none is the handler for listing what warren does not have.
func none(c *call) error { return listing[named, named]{}.send(c, nil) }

// absent is the handler for one of a kind of which there are none.
func absent(*call) error { return errNotFound }

// gone turns the core's "not found" into the answer that clients take for "already deleted".
func gone(err error) error {
	if errors.Is(err, core.ErrNotFound) {
		return errNotFound
	}
	return err
}

// invalid makes a missing user or vhost the request's fault.
func invalid(err error) error {
	if errors.Is(err, core.ErrNotFound) {
		return badRequest("%v", err)
	}
	return err
}

// refusals translates the core's errors. Narrower kinds come first.
var refusals = []struct {
	kind   error
	status int
}{
	{core.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{core.ErrPrecondition, http.StatusBadRequest},
	{core.ErrUnsupported, http.StatusBadRequest},
	{core.ErrLocked, http.StatusBadRequest},
	{core.ErrNotAllowed, http.StatusBadRequest},
	{core.ErrNotFound, http.StatusNotFound},
	{core.ErrExhausted, http.StatusTooManyRequests},
}

func (c *call) explain(err error) *api.Problem {
	if p := front.Explain(err); p != nil {
		return p
	}
	if errors.Is(err, core.ErrAccessRefused) {
		return notAuthorised("%v", err)
	}
	for _, r := range refusals {
		if errors.Is(err, r.kind) {
			return front.Problem(r.status, "%v", err)
		}
	}
	c.options.Logger.Error("a management request failed", "error", err)
	return front.Problem(http.StatusInternalServerError, "the broker has failed: its log says why")
}

func (c *call) refuse(err error) {
	if c.answered {
		panic(http.ErrAbortHandler) // or the client would take a part for the whole
	}
	c.GiveUpBody()
	c.W.Header().Del("Location")
	c.W.Header().Del("Content-Disposition")
	writeProblem(c.W, c.explain(err))
}

func writeProblem(w http.ResponseWriter, p *api.Problem) {
	body := struct {
		Error  string `json:"error"`
		Reason string `json:"reason"`
	}{p.Title, p.Detail}
	switch p.Title {
	case http.StatusText(http.StatusUnauthorized):
		body.Error = "not_authorized"
	case http.StatusText(p.Status):
		body.Error = strings.ReplaceAll(strings.ToLower(p.Title), " ", "_")
	}
	w.Header().Set("Content-Type", jsonType)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(appendJSON(nil, &body), '\n')) // nothing to do for a client that has gone
}
