package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

const (
	firstBackoff      = time.Second
	longestBackoff    = time.Hour
	longestRetryAfter = 24 * time.Hour
	// Of an answer's headers, and of the body that is read to keep the connection.
	maxAnswerBytes = 64 << 10
)

// attempt is one try at delivering one message.
type attempt struct {
	push    core.Push
	message message.Message
	number  int // from 1
}

func (a attempt) id() string { return "msg_" + hex.EncodeToString(a.push.ID[:]) }

func newClient(dial dialFunc, concurrency int, timeout time.Duration) *http.Client {
	return &http.Client{
		// There is no Proxy: the guard would judge its address instead of the target's.
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, timeout) // a dial outlives its request
				defer cancel()
				return dial(ctx, network, address)
			},
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			DisableCompression:     true,
			TLSHandshakeTimeout:    timeout,
			IdleConnTimeout:        time.Minute,
			MaxIdleConnsPerHost:    concurrency,
			MaxResponseHeaderBytes: maxAnswerBytes,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// deliver makes an attempt and settles its lease.
func (w *worker) deliver(ctx context.Context, key []byte, a attempt) {
	status, header, err := w.post(ctx, key, a)
	switch {
	case status/100 == 2:
		a.push.Settle(core.LeaseAck, 0)
		w.history.delivered()
		return
	case err != nil && ctx.Err() != nil:
		a.push.Settle(core.LeaseRelease, 0)
		return
	}
	now := time.Now()
	wait := cmp.Or(a.push.RetryDelay, backoff(a.number))
	a.push.Settle(core.LeaseRetryAfter, max(wait, retryAfter(header.Get("Retry-After"), now)))

	id, _ := a.message.Properties().Text(message.MessageID)
	f := Failure{At: now.UTC(), WebhookID: a.id(), MessageID: string(id), Attempt: a.number, Status: status, Error: w.explain(status, err)}
	if w.history.failed(f) {
		w.logger.Warn("webhook delivery failed", "attempt", f.Attempt, "error", f.Error)
	}
}

func (w *worker) post(ctx context.Context, key []byte, a attempt) (status int, header http.Header, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	req, err := newRequest(ctx, w.hook.URL, key, a)
	if err != nil {
		return 0, nil, err
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswerBytes) // the status alone decides
	_ = resp.Body.Close()
	return resp.StatusCode, resp.Header, nil
}

// explain does not pass on net/http's own errors, which quote the URL and what the target wrote.
func (w *worker) explain(status int, err error) string {
	switch {
	case status/100 == 3:
		return fmt.Sprintf("the target answered %d, and redirects are not followed", status)
	case err == nil:
		return fmt.Sprintf("the target answered %d", status)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no answer within %s", w.timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the target hung up without an answer"
	}
	if refused, ok := errors.AsType[refusedAddress](err); ok {
		return refused.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + dns.Name
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return "the target gave no valid answer in the protocol that the url names"
}

// backoff doubles with each attempt. Up to a fifth is taken off at random, so
// that messages which failed together do not come back together.
func backoff(attempt int) time.Duration {
	wait := min(firstBackoff<<min(attempt-1, 20), longestBackoff)
	return wait - rand.N(wait/5)
}

// retryAfter reads seconds or a date (RFC 9110, 10.2.3). Anything else is 0.
func retryAfter(value string, now time.Time) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // 0 if malformed, the most if too large
	return min(time.Duration(seconds)*time.Second, longestRetryAfter)
}
