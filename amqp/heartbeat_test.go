package amqp_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// All times in this file are those of a fake clock.

const interval = 10 * time.Second

var beating = bt.Login{Tune: wire.ConnectionTuneOk{Heartbeat: uint16(interval / time.Second)}}

func expectHeartbeat(t *testing.T, r *bt.Raw) {
	t.Helper()
	f, err := r.ReadFrame()
	bt.Check(t, err)
	bt.Equal(t, "frame", string(f.Append(nil)), wire.Heartbeat)
}

func TestHeartbeatsGoOutAtHalfTheClientsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startPiped(t, core.Options{}).connect(beating)
		expectHeartbeat(t, r)
		for range 20 {
			r.SendBytes([]byte(wire.Heartbeat))
			before := time.Now()
			expectHeartbeat(t, r)
			bt.Equal(t, "gap", time.Since(before), interval/2)
		}
		r.Sync(1)
	})
}

func TestSilentClientIsDroppedWithoutAClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		r, _ := p.connect(beating)
		declare(r, 1, "q")
		r.Publish(1, toQ, nil, "m")
		r.Call(1, wire.BasicGet{Queue: "q"}, wire.BasicGetOk{DeliveryTag: 1, RoutingKey: "q"})
		since := time.Now()
		r.ExpectEOF()
		if silence := time.Since(since); silence < 2*interval || silence > 3*interval {
			t.Errorf("dropped after %v, want two to three intervals", silence)
		}
		other, _ := p.connect(bt.Login{})
		other.Call(1, wire.BasicGet{Queue: "q"}, wire.BasicGetOk{DeliveryTag: 1, Redelivered: true, RoutingKey: "q"})
	})
}

func TestClientThatNeitherReadsNorWritesIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		r, _ := p.connect(beating)
		r.Send(1, wire.QueueDeclare{Queue: "q", Exclusive: true})
		time.Sleep(4 * interval)
		other, _ := p.connect(bt.Login{})
		declare(other, 1, "q")
		r.ExpectEOF()
	})
}

// Answers pile up until the broker stops reading, which must not pass for back-pressure.
func TestClientThatDiesBehindUnreadAnswersIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		r, _ := p.connect(beating)
		r.Call(1, wire.QueueDeclare{Queue: "mine", Exclusive: true}, wire.QueueDeclareOk{Queue: "mine"})
		returned := published(1, wire.BasicPublish{Mandatory: true}, nil, string(make([]byte, 1<<20)))
		bt.Check(t, r.SetWriteDeadline(time.Now().Add(time.Second)))
		for second(r.Write(returned)) == nil {
		}
		time.Sleep(4 * interval)
		other, _ := p.connect(bt.Login{})
		declare(other, 1, "mine")
	})
}

func TestSlowReaderBehindUnreadAnswersIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 12
		r, _ := startPiped(t, core.Options{}).connect(beating)
		returned := published(1, wire.BasicPublish{Mandatory: true}, nil, string(make([]byte, 1<<20)))
		bt.Check(t, r.SetWriteDeadline(time.Time{}))
		go func() {
			_, err := r.Write(bytes.Repeat(returned, total))
			for ; err == nil; _, err = r.Write([]byte(wire.Heartbeat)) {
				select {
				case <-time.After(interval / 2):
				case <-t.Context().Done():
					return
				}
			}
		}()
		for range total {
			time.Sleep(interval)
			bt.Next[*wire.BasicReturn](r, 1)
		}
		r.Sync(1)
	})
}

func TestAnyBytesCountAsAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startPiped(t, core.Options{}).connect(beating)
		for _, b := range bt.Frames(1, wire.BasicQos{}) {
			time.Sleep(2 * interval)
			r.SendBytes([]byte{b})
		}
		r.Expect(1, wire.BasicQosOk{})
	})
}

func TestHeartbeatZeroTurnsBothDirectionsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startPiped(t, core.Options{}).connect(bt.Login{})
		time.Sleep(24 * time.Hour)
		if f, err := r.ReadFrame(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("got frame %+v and error %v, want silence", f, err)
		}
		r.Sync(1)
	})
}

func TestLoginDeadline(t *testing.T) {
	for name, stall := range map[string]func(*bt.Raw){
		"after the header": func(r *bt.Raw) { r.Greet() },
		"before open": func(r *bt.Raw) {
			r.Greet()
			r.Send(0, bt.Login{}.StartOk())
			bt.Next[*wire.ConnectionTune](r, 0)
			r.Send(0, wire.ConnectionTuneOk{})
		},
		"sending heartbeats": func(r *bt.Raw) {
			r.Greet()
			for range 9 {
				time.Sleep(time.Second)
				r.SendBytes([]byte(wire.Heartbeat))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, opened := startPiped(t, core.Options{}).dial()
				since := time.Now()
				stall(r)
				r.Expect(0, wire.ConnectionClose{ReplyCode: 530, ReplyText: "NOT_ALLOWED - login took longer than 10s (--login-timeout)"})
				bt.Equal(t, "time allowed", time.Since(since), amqp.DefaultLoginTimeout)
				r.ExpectEOF()
				bt.Equal(t, "opened", bt.Receive(t, opened) != nil, false)
			})
		})
	}
}

func TestLoginDeadlineForAClientThatSaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := startPiped(t, core.Options{}).dial()
		since := time.Now()
		answer, err := io.ReadAll(r)
		bt.Check(t, err)
		bt.Equal(t, "answer", answer, nil)
		bt.Equal(t, "time allowed", time.Since(since), amqp.DefaultLoginTimeout)
	})
}
