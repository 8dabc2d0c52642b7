package webhook

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

func failing(status int) *target {
	return &target{answer: func(w http.ResponseWriter, _ *http.Request, _ call) { http.Error(w, "private words", status) }}
}

// stalling answers nothing while stall is set.
func stalling() (g *target, stall *atomic.Bool) {
	stall = new(atomic.Bool)
	stall.Store(true)
	return &target{answer: func(_ http.ResponseWriter, req *http.Request, _ call) {
		if stall.Load() {
			<-req.Context().Done()
		}
	}}, stall
}

func TestDeliversSignedAndAcks(t *testing.T) {
	g := new(target)
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		const body = "\x00\xff\r\nraw"
		r.send("q", body)
		key, err := parseSecret(r.put(core.Webhook{}).Secret)
		r.check(err)
		r.send("q", body)
		pass(time.Second)
		equal(t, "bodies", g.bodies(), []string{body, body})
		calls := g.seen()
		for _, c := range calls {
			want := sign(key, c.header.Get("webhook-id"), strconv.FormatInt(c.at.Unix(), 10), []byte(body))
			equal(t, "signature", c.header.Get("webhook-signature"), want)
		}
		if id := calls[0].header.Get("webhook-id"); id == calls[1].header.Get("webhook-id") {
			t.Errorf("two messages share the id %s", id)
		}
		r.expectQueue("q", 0, 0, 0)
		equal(t, "status", r.status(), Status{Delivered: 2})
	})
}

func TestFailureBacksOffForEverAndHoldsUpNoOther(t *testing.T) {
	g := &target{answer: func(w http.ResponseWriter, _ *http.Request, c call) {
		if c.body == "bad" {
			http.Error(w, "private words", http.StatusInternalServerError)
		}
	}}
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		r.send("q", "bad", "good")
		r.put(core.Webhook{Concurrency: 1})
		pass(time.Millisecond)
		equal(t, "bodies", g.bodies(), []string{"bad", "good"})
		pass(24 * time.Hour)
		r.expectQueue("q", 0, 0, 1)

		calls := g.seen()
		last, want := calls[0], time.Second
		for i, c := range calls[2:] {
			equal(t, "id", c.header.Get("webhook-id"), last.header.Get("webhook-id"))
			equal(t, "attempt", c.header.Get("Warren-Attempt"), strconv.Itoa(i+2))
			equal(t, "timestamp", c.header.Get("webhook-timestamp"), strconv.FormatInt(c.at.Unix(), 10))
			if gap := c.at.Sub(last.at); gap < want*3/4 || gap > want+time.Second {
				t.Errorf("attempt %d came after %s, want about %s", i+2, gap, want)
			}
			last, want = c, min(2*want, time.Hour)
		}
		s := r.status()
		equal(t, "counts", []int{int(s.Failed), len(s.Failures)}, []int{len(calls) - 1, failuresKept})
		equal(t, "latest failure", s.Failures[0], Failure{
			At: last.at, WebhookID: last.header.Get("webhook-id"), Attempt: len(calls) - 1, Status: 500, Error: "the target answered 500",
		})
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	g := &target{answer: func(w http.ResponseWriter, _ *http.Request, c call) {
		if c.header.Get("Warren-Attempt") == "1" {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}}
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		r.put(core.Webhook{})
		r.send("q", "a")
		pass(599 * time.Second)
		r.expectQueue("q", 0, 0, 1)
		pass(2 * time.Second)
		r.expectQueue("q", 0, 0, 0)
		equal(t, "bodies", g.bodies(), []string{"a", "a"})
	})
}

func TestQueueSetsTheDelayAndTheLimit(t *testing.T) {
	g := failing(http.StatusGone)
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		r.declare("limited", message.Table(nil).
			Append("x-delivery-limit", message.Int64(2)).Append("x-retry-delay", message.Int64(60_000)).
			Append("x-dead-letter-exchange", message.String("")).Append("x-dead-letter-routing-key", message.String("q")))
		r.put(core.Webhook{Queue: "limited"})
		r.send("limited", "a")
		pass(59 * time.Second)
		equal(t, "bodies", g.bodies(), []string{"a"})
		pass(time.Hour)
		equal(t, "bodies", g.bodies(), []string{"a", "a", "a"})
		r.expectQueue("limited", 0, 0, 0)
		r.expectQueue("q", 1, 0, 0)
	})
}

func TestRedirectIsAFailure(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		g := &target{answer: func(w http.ResponseWriter, req *http.Request, _ call) { http.Redirect(w, req, "/elsewhere", status) }}
		inFakeTime(t, g, func(t *testing.T, r *rig) {
			r.put(core.Webhook{})
			r.send("q", "a")
			pass(100 * time.Millisecond)
			equal(t, "bodies", g.bodies(), []string{"a"})
			equal(t, "error", r.status().Failures[0].Error, fmt.Sprintf("the target answered %d, and redirects are not followed", status))
			r.expectQueue("q", 0, 0, 1)
		})
	}
}

func TestSlowTargetIsBoundedAndTimesOut(t *testing.T) {
	g, stall := stalling()
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		r.send("q", "a", "b", "c")
		r.put(core.Webhook{Concurrency: 2, Timeout: 5 * time.Minute})
		pass(299 * time.Second)
		equal(t, "bodies", g.bodies(), []string{"a", "b"})
		r.expectQueue("q", 1, 2, 0)
		stall.Store(false)
		pass(time.Minute)
		equal(t, "bodies", g.bodies(), []string{"a", "a", "b", "b", "c"})
		equal(t, "error", r.status().Failures[0].Error, "no answer within 5m0s")
		r.expectQueue("q", 0, 0, 0)
	})
}

func TestStatusQuotesNeitherTargetNorURL(t *testing.T) {
	for _, reply := range []string{"", "private words\r\n\r\n", "HTTP/1.1 302 Found\r\nLocation: ://private\r\n\r\n"} {
		g := &target{answer: func(w http.ResponseWriter, _ *http.Request, _ call) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = conn.Write([]byte(reply))
			_ = conn.Close()
		}}
		inFakeTime(t, g, func(t *testing.T, r *rig) {
			r.put(core.Webhook{URL: "http://private:private@target.test/private?private"})
			r.send("q", "a")
			pass(100 * time.Millisecond)
			if s := r.status(); s.Failed != 1 || strings.Contains(fmt.Sprint(s), "private") {
				t.Errorf("status after %q is %+v", reply, s)
			}
			r.expectQueue("q", 0, 0, 1)
		})
	}
}

func TestRestartLosesNothingAndKeepsTheID(t *testing.T) {
	for _, crash := range []bool{false, true} {
		g, stall := stalling()
		inFakeTime(t, g, func(t *testing.T, r *rig) {
			r.put(core.Webhook{})
			r.send("q", "a", "b", "c")
			pass(time.Second)
			disk := r.fs
			if crash {
				disk = r.fs.Crash(1)
			}
			r.stop()
			stall.Store(false)
			r.fs = disk
			r.start()
			pass(time.Second)
			equal(t, "bodies", g.bodies(), []string{"a", "a", "b", "b", "c", "c"})
			ids := make(map[string]bool)
			for _, c := range g.seen() {
				ids[c.header.Get("webhook-id")] = true
			}
			equal(t, "distinct ids", len(ids), 3)
			r.expectQueue("q", 0, 0, 0)
		})
	}
}

func TestPausesAndResumes(t *testing.T) {
	g, stall := stalling()
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		expectPaused := func(text string) {
			t.Helper()
			pass(time.Minute)
			if got := r.status().Paused; !strings.Contains(got, text) || text == "" && got != "" {
				t.Fatalf("paused for %q, want %q", got, text)
			}
		}
		// With this limit, an attempt counted for the pause would drop the message.
		r.declare("once", message.Table(nil).Append("x-delivery-limit", message.Int64(0)))
		r.put(core.Webhook{Queue: "once"})
		r.send("once", "a")
		pass(time.Second)
		r.check(r.broker.SetPermissions("ann", "/", auth.Permissions{Configure: ".*", Write: ".*"}))
		expectPaused("read access to queue 'once'")
		r.expectQueue("once", 1, 0, 0)
		stall.Store(false)
		r.check(r.broker.SetPermissions("ann", "/", everything))
		expectPaused("")
		equal(t, "bodies", g.bodies(), []string{"a", "a"})

		r.as("guest", func(s *core.Session) error {
			_, err := s.DeleteQueue("once", false, false)
			return err
		})
		expectPaused("no queue 'once'")
		r.declare("once", nil)
		r.send("once", "b")
		expectPaused("")

		r.check(r.broker.PutUser("ann", "a new password"))
		r.send("once", "c")
		expectPaused("")
		equal(t, "bodies", g.bodies(), []string{"a", "a", "b", "c"})
	})
}

func TestReplaceAndDelete(t *testing.T) {
	g, _ := stalling()
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		r.as("guest", func(s *core.Session) error {
			_, err := s.DeclareQueue(core.QueueSpec{Name: "auto", Durable: true, AutoDelete: true})
			return err
		})
		r.put(core.Webhook{Queue: "auto"})
		r.send("auto", "a")
		pass(time.Second)
		r.runner.Sync() // nothing has changed, so the request goes on
		pass(time.Second)
		r.put(core.Webhook{Queue: "auto", URL: "http://target.test/new"})
		pass(time.Second)
		r.as("ann", func(s *core.Session) error { return s.DeleteWebhook("h") })
		r.runner.Sync()
		r.expectQueue("auto", 1, 0, 0)
		pass(time.Hour)
		var paths []string
		for _, c := range g.seen() {
			paths = append(paths, c.path)
		}
		equal(t, "paths", paths, []string{"/in", "/new"})
	})
}

func TestGroupKeepsItsOrderThroughARetry(t *testing.T) {
	g := &target{answer: func(w http.ResponseWriter, _ *http.Request, c call) {
		if c.header.Get("Warren-Attempt") == "1" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}}
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		grouped := persistent.WithHeaders(message.Table(nil).Append("x-group-id", message.String("g")))
		r.publish(message.New("", "q", grouped, []byte("a")))
		r.publish(message.New("", "q", grouped, []byte("b")))
		r.put(core.Webhook{})
		pass(time.Minute)
		order := ""
		for _, c := range g.seen() {
			order += c.body
		}
		equal(t, "order", order, "aabb")
	})
}
