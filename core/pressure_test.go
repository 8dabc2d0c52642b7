package core_test

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func TestWideFanOutIsKeptOnce(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 64 << 20}, func(t *testing.T, r *rig) {
		const queues, size = 300, 2 << 20
		c := r.connect()
		for i := range queues {
			c.declare(strconv.Itoa(i), nil)
			r.check(c.Bind(core.BindingSpec{Source: "amq.fanout", Destination: strconv.Itoa(i)}))
		}
		r.settle()
		before := r.fs.Used()
		r.check(c.Publish(message.New("amq.fanout", "", nil, make([]byte, size)), false))
		r.settle()
		if counted, written := r.broker.Health().MemoryCounted, r.fs.Used()-before; counted > size || written > 2*size {
			t.Errorf("%d bytes in memory and %d on disk", counted, written)
		}
		for i := range queues - 1 {
			_, err := c.Purge(strconv.Itoa(i))
			r.check(err)
		}
		if got := c.drain(strconv.Itoa(queues - 1)); len(got) != 1 || len(got[0].Message.Body()) != size {
			t.Errorf("the last queue has %d messages", len(got))
		}
	})
}

func TestTinyMessagesCountForWhatTheyTake(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		before := liveHeap()
		c.fill("q", nil)
		if counted, taken := r.broker.Health().MemoryCounted, liveHeap()-before; counted < taken*3/4 {
			t.Errorf("%d bytes counted, %d taken", counted, taken)
		}
	})
}

func TestOneTransactionAtATimeGoesOnDuringAnAlarm(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 16 << 20}, func(t *testing.T, r *rig) {
		a, b := r.connect(), r.connect()
		a.declare("q", nil)
		first, second := a.Begin(), b.Begin()
		m := message.New("", "q", persistent(), make([]byte, 3<<20))
		r.check(first.Publish(m, false))
		r.check(second.Publish(m, false))
		r.check(first.Publish(m, false))
		blocked, ok := errors.AsType[*core.Blocked](second.Publish(m, false))
		if !ok {
			t.Fatal("both transactions went on")
		}
		r.check(first.Commit())
		r.settle()
		<-blocked.Relief
		r.check(second.Publish(m, false))
		r.check(second.Commit())
		r.settle()
		if a.wantReady("q", 4); r.broker.Health().MemoryCounted > 4096 {
			t.Errorf("%d bytes still counted", r.broker.Health().MemoryCounted)
		}
	})
}

func TestLargeHeadersAreLoadedInSteps(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		const count = 100
		c := r.connect()
		c.declare("q", nil)
		props := persistent().WithHeaders(table("filler", string(make([]byte, 100<<10))))
		for i := range count {
			r.check(c.Publish(message.New("", "q", props, []byte{byte(i)}), false))
		}
		r.settle()
		r.check(c.Consume(core.ConsumerSpec{Queue: "q", Tag: "c", NoAck: true}))
		r.check(c.AwaitSafe())
		synctest.Wait()
		for len(c.deliveries) == 0 && c.out.Pull() {
		}
		if n := len(c.deliveries); n == 0 || n > count/4 {
			t.Errorf("the first batch has %d messages", n)
		}
		got := c.received()
		for i, d := range got {
			if d.Message.Body()[0] != byte(i) {
				t.Fatalf("message %d came in place %d", d.Message.Body()[0], i)
			}
		}
		if len(got) != count {
			t.Errorf("%d messages arrived", len(got))
		}
	})
}

func TestClosingASessionFreesItsWaitingReader(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-consumer-timeout", 1000))
		c.send("q", "a", string(make([]byte, 9<<20)))
		_, err := c.Get("q", false)
		r.check(err)
		r.settle()
		_, err = c.Get("q", false)
		r.check(err)
		start := time.Now()
		c.out.Flush() // waits for the answer to be read, or to be dropped
		if waited := time.Since(start); waited < time.Second || waited > 2*time.Second {
			t.Errorf("waited %s on the fake clock", waited)
		}
	})
}
