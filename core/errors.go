package core

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The kinds of refusal. Each error from a Session or a login wraps one of them,
// and its text is the detail for the client. Any other error is the broker's fault.
var (
	ErrAccessRefused = errors.New("access refused")
	ErrNotFound      = errors.New("not found")
	ErrLocked        = errors.New("locked by another connection")
	ErrPrecondition  = errors.New("precondition failed")
	ErrNotAllowed    = errors.New("not allowed")
	ErrUnsupported   = errors.New("not supported")
)

// Two kinds of ErrPrecondition that some protocols tell apart.
var (
	ErrInequivalent = fmt.Errorf("%w: declared differently", ErrPrecondition)
	ErrTooLarge     = fmt.Errorf("%w: too large", ErrPrecondition)
)

// ErrLoginBusy is the kind of ErrAccessRefused in which the password was not checked.
var ErrLoginBusy = fmt.Errorf("%w: busy", ErrAccessRefused)

// ErrClosed says that the session, or the whole broker, has stopped.
var ErrClosed = errors.New("closed")

type refusal struct {
	kind   error
	detail string
}

func (r *refusal) Error() string { return r.detail }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// resource names a queue or an exchange in RabbitMQ's words.
type resource struct{ kind, name, vhost string }

func (r resource) String() string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

func (r resource) missing() error { return refuse(ErrNotFound, "no %s", r) }

func (r resource) inequivalent(arg, received, current string) error {
	return refuse(ErrInequivalent, "inequivalent arg '%s' for %s: received %s but current is %s", arg, r, received, current)
}

func (r resource) sameFlag(arg string, received, current bool) error {
	if received == current {
		return nil
	}
	return r.inequivalent(arg, fmt.Sprintf("'%t'", received), fmt.Sprintf("'%t'", current))
}

// invalid shortens the names, so that the cause fits a reply text.
func (r resource) invalid(arg string, why error) error {
	r.name, r.vhost = brief(r.name), brief(r.vhost)
	return refuse(ErrPrecondition, "invalid arg '%s' for %s: %v", arg, r, why)
}

// brief cuts a client's text to a length fit for an error.
func brief(text string) string {
	const most = 40
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

func firstError(errs ...error) error { return cmp.Or(errs...) }

// unlessMissing serves removals, which succeed when there is nothing to remove.
func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
