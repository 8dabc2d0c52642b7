package messaging

import (
	"errors"
	"net/http"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

func badRequest(format string, args ...any) error {
	return front.Problem(http.StatusBadRequest, format, args...)
}

// refusals translates the core's errors. Narrower kinds come first.
var refusals = []struct {
	kind   error
	status int
	advice string
}{
	{core.ErrInequivalent, http.StatusConflict, "declare it as it is, or delete it first"},
	{core.ErrTooLarge, http.StatusRequestEntityTooLarge, "send less, or raise the limit"},
	{core.ErrPrecondition, http.StatusBadRequest, "correct the request"},
	{core.ErrUnsupported, http.StatusBadRequest, "correct the request"},
	{core.ErrNotFound, http.StatusNotFound, "check the name and the vhost, or create it first"},
	{core.ErrExhausted, http.StatusTooManyRequests, "try again once old ones have expired, or raise the limit"},
	{core.ErrLocked, http.StatusConflict, "use another queue, or wait until that connection has closed"},
	{core.ErrAccessRefused, http.StatusForbidden, "check the name, and what the user or token is allowed"},
	{core.ErrNotAllowed, http.StatusForbidden, "check the vhost parameter, and the user's permissions there"},
}

func (s *Server) explain(err error) *api.Problem {
	if p := front.Explain(err); p != nil {
		return p
	}
	for _, r := range refusals {
		if errors.Is(err, r.kind) {
			return front.Problem(r.status, "%v; %s", err, r.advice)
		}
	}
	s.options.Logger.Error("an HTTP request failed", "error", err)
	return front.Problem(http.StatusInternalServerError, "the broker has failed: its log says why")
}

func (c *call) refuse(err error) {
	c.GiveUpBody()
	writeProblem(c.W, c.server.explain(err))
}

func writeProblem(w http.ResponseWriter, p *api.Problem) {
	h := w.Header()
	h.Set("Content-Type", api.ProblemType)
	h.Set("X-Content-Type-Options", "nosniff")
	h["Cache-Control"] = noStore
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(appendJSON(nil, p), '\n')) // nothing to do for a client that has gone
}
