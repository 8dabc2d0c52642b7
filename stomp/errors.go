package stomp

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/stomp/wire"
)

// The values of an ERROR's message header. Clients match on them, so they are
// RabbitMQ's wherever it has one.
const (
	titleConnect        = "Bad CONNECT"
	titleVersion        = "Version mismatch"
	titleCommand        = "Bad command"
	titleFrame          = "Malformed frame"
	titleTooLarge       = "Frame too large"
	titleHeader         = "Invalid header"
	titleUnsupported    = "Unsupported header"
	titleNoDestination  = "Missing destination"
	titleUnknown        = "Unknown destination"
	titleDestination    = "Invalid destination"
	titleDuplicate      = "Duplicated subscription identifier"
	titleNoSubscription = "No subscription found"
	titleCancelled      = "Server cancelled subscription"
	titleTransaction    = "Bad transaction"
	titleRefused        = "Message refused"
	titleSilent         = "Missed heart-beats"
	titleForced         = "connection_forced"
	titleInternal       = "internal_error"
)

var titles = []struct {
	kind  error
	title string
}{
	{core.ErrAccessRefused, "access_refused"},
	{core.ErrNotFound, "not_found"},
	{core.ErrLocked, "resource_locked"},
	{core.ErrPrecondition, "precondition_failed"},
	{core.ErrNotAllowed, "not_allowed"},
	{core.ErrUnsupported, "not_implemented"},
	{core.ErrExhausted, "resource_error"},
	{wire.ErrCommand, titleCommand},
	{wire.ErrMalformed, titleFrame},
	{wire.ErrHeadSize, titleTooLarge},
	{wire.ErrHeaders, titleTooLarge},
}

// failure is an error as an ERROR frame reports it.
type failure struct {
	title, detail string
	receipt       *string // that the frame at fault asked for
	subscription  string
}

func (e *failure) Error() string { return e.title + ": " + e.detail }

func failf(title, format string, args ...any) *failure {
	return &failure{title: title, detail: fmt.Sprintf(format, args...)}
}

// translate gives an error of the core or the codec its title.
func translate(err error) *failure {
	if e, ok := errors.AsType[*failure](err); ok {
		return e
	}
	e := &failure{title: titleInternal, detail: err.Error()}
	for _, t := range titles {
		if errors.Is(err, t.kind) {
			e.title = t.title
		}
	}
	if errors.Is(err, wire.ErrHeadSize) {
		e.detail += " (--max-stomp-header-size)"
	}
	return e
}

// blame returns err as the failure of a frame that asked for this receipt.
func blame(err error, receipt *string) *failure {
	e := *translate(err)
	e.receipt = receipt
	return &e
}

// receiptOf returns the receipt that f asks for, or nil.
func receiptOf(f *wire.Frame) *string {
	if id, ok := f.Get("receipt"); ok {
		return new(string(id))
	}
	return nil
}

func (e *failure) frame(v wire.Version) []byte {
	buf := wire.AppendHeader(wire.AppendCommand(nil, wire.Error), v, "message", e.title)
	if e.receipt != nil {
		buf = wire.AppendHeader(buf, v, "receipt-id", *e.receipt)
	}
	if e.subscription != "" {
		buf = wire.AppendHeader(buf, v, "subscription", e.subscription)
	}
	buf = append(buf, "content-type:text/plain\nversion:1.0,1.1,1.2\n"...)
	return append(wire.AppendBody(buf, e.detail+"\n"), '\n')
}
