package warren

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/management"
)

// service is a question that whoever has the cluster's secret can put to a node.
type service[Request, Answer any] string

const (
	describeService service[struct{}, management.Node]   = "describe"
	keyService      service[struct{}, []byte]            = "quic-key"
	loadService     service[[]byte, struct{}]            = "definitions"
	passwordService service[passwordReset, resetOutcome] = "password"
)

type outcome[Answer any] struct {
	Answer  Answer
	Refusal string // will be the same if it is asked again
	Failure string
}

// refused is an answer, where other errors are the lack of one.
type refused struct{ error }

func refusedIfFinal(err error) error {
	if _, faulty := errors.AsType[*core.EntryError](err); faulty || errors.Is(err, core.ErrPrecondition) {
		return refused{err}
	}
	return err
}

const serviceTimeout = time.Minute

func (s service[Request, Answer]) handle(node *cluster.Node, answer func(Request) (Answer, error)) {
	node.Handle(string(s), func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now().Add(serviceTimeout)) // a dead conn fails its first read
		var request Request
		if json.NewDecoder(conn).Decode(&request) != nil {
			return
		}
		var result outcome[Answer]
		var err error
		result.Answer, err = answer(request)
		if _, final := errors.AsType[refused](refusedIfFinal(err)); final {
			result.Refusal = err.Error()
		} else if err != nil {
			result.Failure = err.Error()
		}
		_ = json.NewEncoder(conn).Encode(result) // whoever asked finds out
	})
}

type dialer func(ctx context.Context, service string) (net.Conn, error)

func (s service[Request, Answer]) call(ctx context.Context, dial dialer, request Request) (Answer, error) {
	var result outcome[Answer]
	conn, err := dial(ctx, string(s))
	if err != nil {
		return result.Answer, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&result)
	}
	if result.Refusal != "" {
		err = refused{errors.New(result.Refusal)}
	} else if result.Failure != "" {
		err = errors.New(result.Failure)
	}
	return result.Answer, err
}
