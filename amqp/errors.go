package amqp

import (
	"errors"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
)

// errClientClosed ends a connection whose client has sent connection.close.
var errClientClosed = errors.New("closed by the client")

// exception is an error as a close method reports it.
type exception struct {
	code  wire.ReplyCode
	text  string
	cause wire.MethodID
}

func (e *exception) Error() string { return e.text }

var replyCodes = []struct {
	kind error
	code wire.ReplyCode
}{
	{core.ErrAccessRefused, wire.AccessRefused},
	{core.ErrNotFound, wire.NotFound},
	{core.ErrLocked, wire.ResourceLocked},
	{core.ErrPrecondition, wire.PreconditionFailed},
	{core.ErrNotAllowed, wire.NotAllowed},
	{core.ErrUnsupported, wire.NotImplemented},
	{core.ErrExhausted, wire.ResourceError},
}

// translate gives an error of the core or the codec its reply code and text.
func translate(err error, cause wire.MethodID) *exception {
	if e, ok := errors.AsType[*exception](err); ok {
		return e
	}
	coded, ok := errors.AsType[*wire.Error](err)
	if !ok {
		coded = &wire.Error{Code: wire.InternalError, Detail: err.Error()}
		for _, r := range replyCodes {
			if errors.Is(err, r.kind) {
				coded.Code = r.code
			}
		}
	}
	return &exception{coded.Code, coded.Error(), cause}
}

// reportable returns the exception that a client should hear of, if the reason
// for ending its connection is one. A failed socket is not.
func reportable(reason error) (*exception, bool) {
	_, coded := errors.AsType[*wire.Error](reason)
	if _, known := errors.AsType[*exception](reason); !coded && !known && !errors.Is(reason, core.ErrExhausted) {
		return nil, false
	}
	return translate(reason, 0), true
}
