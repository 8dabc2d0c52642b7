package quicamqp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestIdleClientSurvivesABlackoutWheneverItFalls(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(_ *testing.T, w *world) {
		ch := w.dial().Channel()
		for phase := range 8 {
			time.Sleep(time.Duration(15+2*phase) * time.Second)
			w.set(conditions{loss: 1})
			time.Sleep(30 * time.Second)
			w.set(clean)
			time.Sleep(5 * time.Second)
			ch.Sync()
		}
	})
}

func TestDialNeedsNoRenewalOfItsReadDeadline(t *testing.T) {
	simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		conn, err := w.dialer.Dial("", serverAddr.String())
		bt.Check(t, err)
		r := bt.NewRaw(t, conn)
		r.Handshake(bt.Login{Tune: wire.ConnectionTuneOk{Heartbeat: 10}})
		r.OpenChannel(1)
		bt.Check(t, conn.SetDeadline(time.Time{}))
		bt.Check(t, conn.SetReadDeadline(time.Now().Add(15*time.Second)))
		go func() { _, _ = io.Copy(io.Discard, io.LimitReader(conn, 5*int64(len(wire.Heartbeat)))) }()

		// The write is held up for the whole blackout, and no heartbeat with it.
		w.set(conditions{loss: 1})
		time.AfterFunc(30*time.Second, func() { w.set(clean) })
		_, err = conn.Write(wire.AppendContent(bt.Frames(1, wire.BasicPublish{}), 1, nil, make([]byte, 2<<20), 128<<10))
		bt.Check(t, err)
		_, err = conn.Read(make([]byte, len(wire.Heartbeat)))
		bt.Check(t, err)
		r.Sync(1)
	})
}

func TestDeadServerIsNoticedAfterThePatience(t *testing.T) {
	for patience, want := range map[time.Duration]string{0: "from the server for 1m0s", 30 * time.Second: "from the server for 30s", time.Second: "timeout"} {
		simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
			w.dialer.Patience = patience
			conn := w.dial()
			conn.Channel()
			w.set(conditions{loss: 1})
			time.Sleep(70 * time.Second)
			conn.ExpectClose(501, want)
		})
	}
}

func TestSilentClientIsEndedByItsOwnHeartbeat(t *testing.T) {
	eachServer(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		direct := w.direct()
		direct.Queue("q", nil)
		direct.Send("", "q", "m")
		r := w.dialRaw()
		r.Handshake(bt.Login{Tune: wire.ConnectionTuneOk{Heartbeat: 2}})
		r.OpenChannel(1)
		r.Send(1, wire.BasicConsume{Queue: "q"})
		time.Sleep(4 * time.Second)
		bt.Equal(t, "messages", direct.Inspect("q").Messages, 0)
		time.Sleep(3 * time.Second)
		bt.Equal(t, "messages", direct.Inspect("q").Messages, 1)
		_, err := io.Copy(new(strings.Builder), r.Conn)
		failsWith(t, err, "missed heartbeats from the client")
	})
}
