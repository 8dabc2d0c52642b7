package front

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

// Problem returns a refusal.
func Problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Why a request was cut short.
var (
	ErrStopping = Problem(http.StatusServiceUnavailable, "the broker is stopping or restarting: try again shortly")
	// Only a client that has closed its sending side, and still reads, sees this.
	ErrHungUp = Problem(http.StatusBadRequest, "the connection was closed: keep it open until the answer has come")
)

// Explain returns the refusal for an error that every API answers alike, or else nil.
func Explain(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	if _, ok := errors.AsType[*core.Blocked](err); ok {
		return Problem(http.StatusServiceUnavailable, "%v; try again once consumers have caught up", err)
	}
	if errors.Is(err, core.ErrClosed) {
		return ErrStopping
	}
	return nil
}
