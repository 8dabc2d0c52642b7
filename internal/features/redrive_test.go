package features

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/warrenmq/warren/core"
)

// AMQP has no method for browsing or redriving, so these tests call the core.

type noWriter struct{}

func (noWriter) Wake()  {}
func (noWriter) Flush() {}

func (w *world) inSession(use func(*core.Session)) {
	synctest.Wait()
	identity, err := w.broker.Login(core.Credentials{User: "guest", Password: "guest", From: loopback.Remote.Addr()})
	w.check(err)
	conn, err := w.broker.Connect(identity, "/")
	w.check(err)
	out := w.broker.NewOutput(noWriter{})
	s := conn.NewSession(out, nil)
	use(s)
	w.check(s.AwaitSafe())
	s.Close()
	out.Flush()
	conn.Close()
}

// browse pages through a queue, and gives each body with its state.
func (w *world) browse(queue string, pageSize int) string {
	var seen []string
	w.inSession(func(s *core.Session) {
		for cursor := uint64(0); ; {
			page, err := s.Browse(queue, cursor, pageSize)
			if w.check(err); len(page) == 0 {
				return
			}
			for _, m := range page {
				seen, cursor = append(seen, fmt.Sprintf("%s:%s", m.Message.Body(), m.State)), m.Cursor
			}
		}
	})
	return strings.Join(seen, " ")
}

func (w *world) redrives(from, to string, limit, want int) {
	w.t.Helper()
	var moved int
	var err error
	w.inSession(func(s *core.Session) { moved, err = s.Redrive(from, to, limit) })
	w.check(err)
	equal(w, "moved", moved, want)
}

func TestBrowsingShowsAllAndChangesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", table{"x-max-priority": 1, "x-retry-delay": 100})
		w.put("q", "held waiting", group("g"))
		w.put("q", "retried")
		w.put("q", "delayed", after(100))
		held := w.Take("q")
		w.check(w.Take("q").Nack(false, true))
		w.put("q", "high", priority(1), transient)
		for _, pageSize := range []int{1, 2, 100} {
			equal(w, "seen", w.browse("q", pageSize), "held:unacked waiting:ready retried:delayed delayed:delayed high:ready")
		}
		w.check(held.Ack(false))
		w.sleep(101)
		w.holds("q", "high waiting retried* delayed")
	})
}

func TestBrowsingAStream(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("s", stream)
		w.put("s", "a b c")
		equal(w, "seen", w.browse("s", 2), "a:ready b:ready c:ready")
	})
}

func TestRedriveReturnsDeadLettersToWhereTheyDied(t *testing.T) {
	acrossRestarts(t, func(w *world, down func(int64)) {
		w.Queue("one", w.graveyard(with(window, table{"x-delivery-limit": 0})))
		w.Queue("two", deadLetterTo("dead"))
		w.Bind("one", "amq.direct", "key", nil)
		w.put("dead", "stray")
		w.send("amq.direct", "key", "a", id("1"))
		w.put("two", "b c")
		failing := w.consume("one", 0, nil)
		failing.gets("a")
		failing.nack("a")
		failing.leave()
		c := w.consume("two", 0, nil)
		c.gets("b c")
		c.discard("b c")
		c.leave()
		w.redrives("dead", "", 2, 2)
		down(0)
		w.holds("two", "b")
		w.holds("dead", "stray c")
		d := w.holds("one", "a")[0]
		equal(w, "exchange, key and delivery count", []any{d.Exchange, d.RoutingKey, d.Headers["x-delivery-count"]}, []any{"amq.direct", "key", nil})
	})
}

func TestRedriveLeavesWhatDoesNotFit(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("dead", nil)
		w.Queue("q", rejectingAt(2))
		w.put("dead", "a b c d")
		w.redrives("dead", "q", 0, 2)
		w.holds("q", "a b")
		w.holds("dead", "c d")
	})
}

func TestRedriveEndsThoughItsMessagesDieAgain(t *testing.T) {
	run(t, func(w *world) {
		w.Queue("q", w.graveyard(table{"x-message-ttl": 0}))
		w.put("q", "a b")
		w.redrives("dead", "", 0, 2)
		w.died("expired", "a b")
	})
}
