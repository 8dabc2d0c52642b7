package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// only returns the number of the one message in a JSON document.
func (b *bodies) only(doc []byte) (int64, error) {
	found := slices.Collect(textsOf(doc, bodyKey))
	if len(found) != 1 {
		return 0, fmt.Errorf("verification failed: an answer held %d messages where one was due", len(found))
	}
	return b.check(found[0])
}

// poll times one message after another, from the start of its publish to the end of the answer
// to a long poll that was already waiting.
func (t *trial) poll() error {
	const toStartWaiting = 2 * time.Millisecond
	l, err := t.declareForV1()
	if err != nil {
		return err
	}
	conns, err := t.dialHTTPs(2)
	if err != nil {
		return err
	}
	publisher, receiver := conns[0], conns[1]
	receive := t.request(http.MethodPost, t.v1(l.path()+"/receive", "wait=60s"), typeJSON)
	publish := [2]request{
		t.request(http.MethodPost, t.v1(l.path()+"/messages", "persistent=false"), typeText),
		t.request(http.MethodPost, t.v1(l.path()+"/messages"), typeText),
	}
	var times [2][]time.Duration
	var acks []byte
	count, stop := t.quota(0, 1)
	for n := int64(0); n < 2 || n < count && !stop(); n++ {
		if err := cmp.Or(receiver.send(receive, acks), t.pause(toStartWaiting)); err != nil {
			return err
		}
		body, start := l.bodies.append(nil, n), time.Now()
		if err := publisher.send(publish[n%2], body); err != nil {
			return err
		}
		// The publish's answer is read aside, so that a refusal ends the wait.
		t.readers.Go(func() {
			if _, err := publisher.receive(http.StatusCreated); err != nil {
				t.fail(err)
			}
		})
		answer, err := receiver.receive(http.StatusOK)
		if err != nil {
			return err
		}
		times[n%2] = append(times[n%2], time.Since(start))
		if got, err := l.bodies.only(answer); err != nil || got != n {
			return cmp.Or(err, fmt.Errorf("verification failed: message %d arrived where %d was due", got, n))
		}
		acks = appendAcks(acks[:0], answer)
		t.readers.Wait()
		t.verified.Add(1)
	}
	t.recordTimes("transient ", times[0], 50, 99)
	t.recordTimes("persistent ", times[1], 50, 99)
	return nil
}

// polls reads the broker's CPU time while long polls wait, and then while event streams do. Each
// kind has a queue of its own, in which no lease from before can end.
func (t *trial) polls() error {
	for _, kind := range []struct {
		name, method, path, parameter string
		read                          func(*httpConn) ([]byte, error)
	}{
		{"polls", http.MethodPost, "/receive", "wait=60s", func(c *httpConn) ([]byte, error) { return c.receive(http.StatusOK) }},
		{"event streams", http.MethodGet, "/events", "prefetch=1", (*httpConn).firstEvent},
	} {
		l, err := t.declareForV1()
		if err != nil {
			return err
		}
		r := t.request(kind.method, t.v1(l.path()+kind.path, kind.parameter, "lease=1h"), typeJSON)
		if err := t.wait(l, kind.name, r, kind.read); err != nil {
			return fmt.Errorf("%s: %w", kind.name, err)
		}
		if err := t.cleanUp(); err != nil {
			return err
		}
		t.owned = topology{}
	}
	return nil
}

// wait sends r on every connection and measures. A message for each then shows that all were waiting.
func (t *trial) wait(l lane, name string, r request, read func(*httpConn) ([]byte, error)) error {
	const longest = 30 * time.Second // well within a poll's wait
	conns := make([]*httpConn, t.connections)
	err := t.each(len(conns), func(i int) (err error) {
		if conns[i], err = t.dialHTTP(); err != nil {
			return err
		}
		return conns[i].send(r, nil)
	})
	if err != nil {
		return err
	}
	if err := t.awaitCounts(l, queueCounts{Consumers: len(conns)}); err != nil {
		return err
	}
	if err := t.pause(t.opts.Settle); err != nil {
		return err
	}
	span, err := t.measure(func() error { return t.pause(min(t.opts.Duration, longest)) })
	if err != nil {
		return err
	}
	if _, err := t.fill(l, int64(len(conns))); err != nil {
		return err
	}
	once := newOrder(0)
	for _, c := range conns {
		doc, err := read(c)
		if err != nil {
			return err
		}
		n, err := l.bodies.only(doc)
		if err != nil {
			return err
		}
		if err := once.checkOnce(n); err != nil {
			return fmt.Errorf("verification failed: %w", err)
		}
	}
	for _, c := range conns {
		c.drop()
	}
	if t.target.process != nil {
		t.record(metric{"broker CPU with " + name, "ms/s", true}, 1000*span.brokerCPU.Seconds()/span.elapsed.Seconds())
	}
	return nil
}

// firstEvent returns the first line of data in a stream of server-sent events.
func (c *httpConn) firstEvent() ([]byte, error) {
	body, err := c.response(http.StatusOK)
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok || err != nil {
			return data, err
		}
	}
}
