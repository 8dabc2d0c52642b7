package bench

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

const errNoV1 = unsupported("the broker has no /v1 API")

type queueCounts struct{ Ready, Unacked, Consumers int }

func (t *trial) inspect(l lane) (queueCounts, error) {
	c, err := t.dialHTTP()
	if err != nil {
		return queueCounts{}, err
	}
	defer c.drop()
	return doJSON[queueCounts](c, t.request(http.MethodGet, t.v1(l.path()), typeJSON), nil)
}

// declareForV1 declares the lane. With errNoV1 it still returns it.
func (t *trial) declareForV1() (lane, error) {
	l, err := t.declareLane()
	if err != nil {
		return l, err
	}
	_, err = t.inspect(l)
	if answer, ok := errors.AsType[statusError](err); ok && answer.status == http.StatusNotFound {
		return l, errNoV1
	}
	return l, err
}

// awaitCounts returns once the requests that are on their way have brought the queue to want.
func (t *trial) awaitCounts(l lane, want queueCounts) error {
	for deadline := time.Now().Add(t.opts.Patience); ; {
		counts, err := t.inspect(l)
		switch {
		case err != nil || counts == want:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("verification failed: the queue has %+v where %+v was due", counts, want)
		}
		if err := t.pause(10 * time.Millisecond); err != nil {
			return err
		}
	}
}

// publishOne sends message n and waits for the answer. It may use scratch, and returns it.
type publishOne func(c *httpConn, scratch []byte, n int64) ([]byte, error)

func (t *trial) publishByV1(l lane) publishOne {
	r := t.request(http.MethodPost, t.v1(l.path()+"/messages"), typeText)
	return func(c *httpConn, body []byte, n int64) ([]byte, error) {
		body = l.bodies.append(body, n)
		_, err := c.do(r, body, http.StatusCreated)
		return body, err
	}
}

func (t *trial) publishByManagement(l lane) publishOne {
	r := t.request(http.MethodPost, "/api/exchanges/"+url.PathEscape(t.target.vhost)+"/amq.default/publish", typeJSON)
	start := fmt.Sprintf(`{"routing_key":%q,"properties":{"delivery_mode":2},"payload_encoding":"string","payload":"`, l.queues[0])
	return func(c *httpConn, body []byte, n int64) ([]byte, error) {
		body = append(l.bodies.append(append(body, start...), n), `"}`...)
		answer, err := doJSON[struct{ Routed bool }](c, r, body)
		if err == nil && !answer.Routed {
			err = errors.New("the broker did not route a message")
		}
		return body, err
	}
}

// httpSingle times publishes of one message a request, and then drains the queue. Each connection
// waits for one answer before its next request, so its messages are a strand.
func (t *trial) httpSingle() error {
	l, err := t.declareForV1()
	var publish publishOne
	switch {
	case err == nil:
		publish = t.publishByV1(l)
	case errors.Is(err, errNoV1):
		t.note("http uses the management API's publish, since %v", err)
		publish = t.publishByManagement(l)
	default:
		return err
	}
	conns, err := t.dialHTTPs(t.connections)
	if err != nil {
		return err
	}
	worker := func(i int) (err error) {
		defer conns[i].drop()
		var scratch []byte
		count, stop := t.quota(i, len(conns))
		for sent := int64(0); sent < count && (sent == 0 || !stop()); sent++ {
			if scratch, err = publish(conns[i], scratch[:0], sent*int64(len(conns))+int64(i)); err != nil {
				return err
			}
			t.verified.Add(1)
		}
		return nil
	}
	span, err := t.measure(func() error { return t.parallel(len(conns), worker) })
	if err != nil {
		return err
	}
	if _, err := t.drain(l, span.messages, len(conns)); err != nil {
		return err
	}
	t.recordRate("rate", "msg/s", span)
	t.recordCPU("µs/msg", span)
	return nil
}
