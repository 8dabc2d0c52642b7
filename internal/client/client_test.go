package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/messaging"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/transports"
)

// rig is a client of a real broker, with no socket between them, so time can be faked.
type rig struct {
	*Client
	t      *testing.T
	server http.Handler
	// spoil, if set, may replace an answer after the broker has acted.
	spoil func(*http.Response) (*http.Response, error)
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := transports.WithPeer(req.Context(), transports.Peer{Remote: netip.MustParseAddrPort("127.0.0.1:1")})
	in := httptest.NewRequestWithContext(ctx, req.Method, req.URL.String(), req.Body)
	in.Header, in.ContentLength = req.Header, req.ContentLength
	answer := httptest.NewRecorder()
	r.server.ServeHTTP(answer, in)
	if r.spoil != nil {
		return r.spoil(answer.Result())
	}
	return answer.Result(), req.Context().Err()
}

func withRig(t *testing.T, queueArgs message.Table, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		broker, err := core.Open(core.Options{Log: journal.Options{Dir: "data", FS: crashfs.New()}, Logger: logger})
		brokertest.Check(t, err)
		defer func() { _ = broker.Close() }()
		server := messaging.New(broker, messaging.Options{Logger: logger})
		defer server.Close()
		r := &rig{t: t, server: server}
		r.Client, err = New(Config{URL: "http://localhost", RetryFor: time.Minute, Transport: r})
		brokertest.Check(t, err)
		declare, _ := post("/v1/queues/q", api.QueueRequest{Arguments: api.Table(queueArgs)})
		declare.method = http.MethodPut
		_, err = call[api.Queue](t.Context(), r.Client, declare)
		brokertest.Check(t, err)
		test(t, r)
	})
}

func (r *rig) send(lines string) error {
	return r.SendLines(r.t.Context(), api.PublishItem{Queue: "q"}, strings.NewReader(lines), io.Discard)
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	var got []string
	brokertest.Check(r.t, r.Peek(r.t.Context(), "q", 0, func(page []api.Message) error {
		for _, m := range page {
			got = append(got, m.State+" "+string(m.Bytes()))
		}
		return nil
	}))
	brokertest.Equal(r.t, "queue", got, want)
}

func taking(count int) Receiver { return Receiver{Queue: "q", Count: count, Lease: 30 * time.Second} }

func succeed() error { return nil }

func TestRetryStoresNothingTwice(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		answers := 0
		r.spoil = func(resp *http.Response) (*http.Response, error) {
			switch answers++; answers % 3 {
			case 1:
				return nil, io.ErrUnexpectedEOF
			case 2:
				resp.StatusCode = http.StatusServiceUnavailable
			}
			return resp, nil
		}
		brokertest.Check(t, r.send("a\na\n"))
		_, err := r.Send(t.Context(), api.PublishItem{Queue: "q"}, []byte("b"))
		brokertest.Check(t, err)
		brokertest.Equal(t, "requests", answers, 6)
		r.expect("ready a", "ready a", "ready b")
	})
}

func TestFullQueueIsWaitedFor(t *testing.T) {
	args := message.Table(nil).Append("x-max-length", message.Int64(2)).Append("x-overflow", message.String("reject-publish"))
	withRig(t, args, func(t *testing.T, r *rig) {
		go func() {
			time.Sleep(10 * time.Second)
			_ = r.Print(t.Context(), taking(2), func(api.Message) error { return nil }, succeed)
		}()
		err := r.send("a\nb\nc\n\nd\ne\n")
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "line 6: a queue is full") || !strings.HasSuffix(text, "4 sent in all") {
			t.Errorf("error = %v", err)
		}
		r.expect("ready c", "ready d")
	})
}

func TestOnlyWhatWasWrittenIsAcked(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		brokertest.Check(t, r.send("a\nb\nc\n"))
		full := errors.New("disk full")
		write := func(m api.Message) error { return map[string]error{"b": full}[*m.Body] }
		if err := r.Print(t.Context(), taking(1), write, func() error { return full }); !errors.Is(err, full) {
			t.Errorf("error = %v", err)
		}
		r.expect("ready a", "ready b", "ready c")
		if err := r.Print(t.Context(), taking(0), write, succeed); !errors.Is(err, full) {
			t.Errorf("error = %v", err)
		}
		r.expect("ready b", "ready c")

		ctx, interrupt := context.WithCancel(t.Context())
		brokertest.Check(t, r.Print(ctx, taking(0), func(api.Message) error { interrupt(); return nil }, succeed))
		r.expect("ready c")
	})
}

func TestLeaseLastsAsLongAsTheWork(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		brokertest.Check(t, r.send("a\nb\n"))
		brokertest.Check(t, r.Print(t.Context(), taking(2), func(api.Message) error {
			time.Sleep(10 * time.Minute)
			r.expect("unacked a", "unacked b")
			return nil
		}, succeed))
		r.expect()
	})
}

func TestWaitSpansManyPolls(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		for _, delay := range []time.Duration{4 * time.Minute, 8 * time.Minute, 14 * time.Minute} {
			item := api.PublishItem{Queue: "q", PublishOptions: api.PublishOptions{Delay: api.Duration(delay)}}
			_, err := r.Send(t.Context(), item, []byte(delay.String()))
			brokertest.Check(t, err)
		}
		receiver := taking(0)
		receiver.Wait = new(5 * time.Minute)
		brokertest.Check(t, r.Print(t.Context(), receiver, func(api.Message) error { return nil }, succeed))
		r.expect("delayed 14m0s")
	})
}

func TestFailedCommandBacksOff(t *testing.T) {
	for wait, args := range map[time.Duration]message.Table{
		time.Second: nil,
		time.Hour:   message.Table(nil).Append("x-retry-delay", message.Int64(3_600_000)),
	} {
		withRig(t, args, func(t *testing.T, r *rig) {
			brokertest.Check(t, r.send("a\n"))
			err := r.Exec(t.Context(), taking(1), Command{Line: "exit 3"})
			brokertest.Equal(t, "error", fmt.Sprint(err), "the command failed in 1 of 1 runs")
			time.Sleep(wait * 9 / 10)
			r.expect("delayed a")
			time.Sleep(wait / 5)
			r.expect("ready a")
			brokertest.Check(t, r.Exec(t.Context(), taking(1), Command{Line: "exit 0"}))
			r.expect()
		})
	}
}
