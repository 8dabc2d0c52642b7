package features

import (
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
	"github.com/warrenmq/warren/transports"
)

type table = amqp091.Table

// world is a broker with one channel, in confirm mode, that is open while it runs.
type world struct {
	*brokertest.Channel
	t       *testing.T
	disk    *crashfs.FS
	broker  *core.Broker
	server  *amqp.Server
	returns chan amqp091.Return
	crashes uint64
}

func run(t *testing.T, story func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, disk: crashfs.New()}
		t.Cleanup(func() { w.check(w.stop()) })
		w.start()
		story(w)
	})
}

func runNamed(t *testing.T, name string, story func(w *world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { run(t, story) })
}

// onBothKinds tells a story on a classic and on a quorum queue. Its second
// argument declares the queue "q".
func onBothKinds(t *testing.T, story func(w *world, declare func(table))) {
	for _, kind := range []string{"classic", "quorum"} {
		runNamed(t, kind, func(w *world) {
			story(w, func(args table) { w.Queue("q", with(args, table{"x-queue-type": kind})) })
		})
	}
}

// acrossRestarts tells a story with a clean restart and with a crash. Its second
// argument keeps the broker down for some milliseconds.
func acrossRestarts(t *testing.T, story func(w *world, down func(ms int64))) {
	runNamed(t, "restart", func(w *world) { story(w, w.restart) })
	runNamed(t, "crash", func(w *world) { story(w, w.crash) })
}

func (w *world) start() {
	quiet := slog.New(slog.DiscardHandler)
	var err error
	w.broker, err = core.Open(core.Options{Logger: quiet, Log: journal.Options{Dir: "data", FS: w.disk, SegmentBytes: 64 << 10}})
	w.check(err)
	w.server = amqp.NewServer(w.broker, amqp.Options{Logger: quiet, Heartbeat: time.Hour})
	w.Channel = w.channel()
	w.check(w.Confirm(false))
	w.returns = w.NotifyReturn(make(chan amqp091.Return, 8))
}

func (w *world) stop() error {
	if w.broker == nil {
		return nil
	}
	w.broker.BeginShutdown()
	w.server.Close("shutdown")
	return w.broker.Close()
}

func (w *world) restart(ms int64) {
	synctest.Wait()
	w.check(w.stop())
	w.sleep(ms)
	w.start()
}

func (w *world) crash(ms int64) {
	synctest.Wait()
	w.crashes++
	w.disk = w.disk.Crash(w.crashes)
	_ = w.stop() // its disk is gone
	w.sleep(ms)
	w.start()
}

var loopback = transports.Peer{Remote: netip.MustParseAddrPort("127.0.0.1:1"), Transport: "tcp"}

// channel opens one on a new connection.
func (w *world) channel() *brokertest.Channel {
	pipe := func(string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go w.server.Serve(server, loopback)
		return client, nil
	}
	return brokertest.Dial(w.t, "amqp://guest:guest@pipe/", amqp091.Config{Dial: pipe, Heartbeat: time.Hour}).Channel()
}

const (
	second int64 = 1000
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour

	// ackSync is how soon an ack is on disk.
	ackSync = 100
)

// sleep lets time pass, and the broker do all that follows from it.
func (w *world) sleep(ms int64) {
	time.Sleep(time.Duration(ms) * time.Millisecond)
	synctest.Wait()
}

func now() int64 { return time.Now().UnixMilli() }

func (w *world) check(err error) {
	w.t.Helper()
	brokertest.Check(w.t, err)
}

func equal[T any](w *world, what string, got, want T) {
	w.t.Helper()
	brokertest.Equal(w.t, what, got, want)
}

// refused expects an error with this code, whose text has all the parts.
func (w *world) refused(err error, code int, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		brokertest.Refused(w.t, err, code, part)
	}
}

// declare tries to declare a durable queue, on a channel that an error may close.
func (w *world) declare(queue string, args table) error {
	_, err := w.channel().QueueDeclare(queue, true, false, false, false, args)
	return err
}

// exists does not count as a use of the queue, as a passive declare would.
func (w *world) exists(queue string) bool {
	w.check(w.Publish("", queue, true, false, amqp091.Publishing{}))
	return !w.returned()
}

func (w *world) returned() bool {
	synctest.Wait()
	select {
	case <-w.returns:
		return true
	default:
		return false
	}
}

// counts expects a number of ready messages.
func (w *world) counts(queue string, want int) {
	w.t.Helper()
	synctest.Wait()
	equal(w, "messages in "+queue, w.Inspect(queue).Messages, want)
}

// holds empties a queue and expects these bodies, with "*" after a redelivered one.
func (w *world) holds(queue, bodies string) []amqp091.Delivery {
	w.t.Helper()
	synctest.Wait()
	all := w.Drain(queue)
	equal(w, "contents of "+queue, spell(all), bodies)
	return all
}

func spell(deliveries []amqp091.Delivery) string {
	return strings.Join(brokertest.Bodies(deliveries), " ")
}

// graveyard declares the queue "dead", and adds the arguments that dead-letter to it.
func (w *world) graveyard(args table) table {
	w.Queue("dead", nil)
	return with(deadLetterTo("dead"), args)
}

func deadLetterTo(queue string) table {
	return table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

// died empties "dead" and expects these bodies, all dead for this reason.
func (w *world) died(reason, bodies string) []amqp091.Delivery {
	w.t.Helper()
	all := w.holds("dead", bodies)
	for _, d := range all {
		equal[any](w, "reason", d.Headers["x-last-death-reason"], reason)
	}
	return all
}
