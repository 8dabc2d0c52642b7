package bench

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/brokertest"

	"github.com/warrenmq/warren/amqp/wire"
)

func TestMain(m *testing.M) { brokertest.RunWithoutLeaks(m) }

// tamper rewrites what a broker sends: a method frame with any content that follows it, where
// deliveries count from 1 on each connection and other methods have the number 0.
type tamper func(delivery int, frames []byte) []byte

// faultyBroker is the relay behind a proxy that tampers with its output.
type faultyBroker struct {
	Target
	mu      sync.Mutex
	methods map[wire.MethodID]int // how many of each the relay has sent
}

func startFaultyBroker(t *testing.T, newTamper func() tamper) *faultyBroker {
	t.Helper()
	r, err := startRelay()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.stop)
	return startWatchedBroker(t, r.target().address, newTamper)
}

func startWatchedBroker(t *testing.T, address string, newTamper func() tamper) *faultyBroker {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &faultyBroker{Target: Target{Name: "faulty", endpoint: endpoint{address: listener.Addr().String()}}, methods: map[wire.MethodID]int{}}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			wg.Go(func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			})
			wg.Go(func() {
				b.pipe(newConn(context.Background(), server), client, newTamper())
				_ = client.Close()
			})
		}
	})
	return b
}

func (b *faultyBroker) pipe(from *conn, to net.Conn, change tamper) {
	for deliveries := 0; ; {
		var frames []byte
		next := func(kind wire.FrameType) []byte {
			payload, _ := from.frame(kind)
			frames = wire.Frame{Type: kind, Channel: channel, Payload: payload}.Append(frames)
			return payload
		}
		id, _, err := wire.Frame{Payload: next(wire.FrameMethod)}.Method()
		if err != nil {
			return
		}
		b.mu.Lock()
		b.methods[id]++
		b.mu.Unlock()
		delivery := 0
		if id == wire.BasicDeliverID {
			deliveries++
			delivery = deliveries
			next(wire.FrameHeader)
			next(wire.FrameBody)
		}
		if _, err := to.Write(change(delivery, frames)); err != nil {
			return
		}
	}
}

func (b *faultyBroker) sent(method wire.MethodID) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.methods[method]
}

func (b *faultyBroker) checkCleanedUp(t *testing.T) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if m := b.methods; m[wire.QueueDeclareOkID] == 0 || m[wire.QueueDeleteOkID] < m[wire.QueueDeclareOkID] || m[wire.ExchangeDeleteOkID] != m[wire.ExchangeDeclareOkID] {
		t.Errorf("declares and deletes do not match: %v", m)
	}
}

// onDelivery tampers with one delivery.
func onDelivery(n int, change func(frames []byte) []byte) func() tamper {
	return func() tamper {
		return func(delivery int, frames []byte) []byte {
			if delivery == n {
				return change(frames)
			}
			return frames
		}
	}
}

// onMethod replaces each method of a kind.
func onMethod(id wire.MethodID, with ...wire.Method) func() tamper {
	return func() tamper {
		return func(_ int, frames []byte) (out []byte) {
			if got, _, _ := (wire.Frame{Payload: frames[wire.FrameHeaderSize:]}).Method(); got != id {
				return frames
			}
			for _, m := range with {
				out = m.Append(out, channel)
			}
			return out
		}
	}
}

func TestAFaultFailsTheRun(t *testing.T) {
	drop := func([]byte) []byte { return nil }
	twice := func(frames []byte) []byte { return slices.Repeat(frames, 2) }
	flip := func(fromEnd int) func([]byte) []byte {
		return func(frames []byte) []byte {
			frames[len(frames)-1-fromEnd] ^= 1
			return frames
		}
	}
	swap := func() tamper {
		var held []byte
		return func(delivery int, frames []byte) []byte {
			switch delivery {
			case 3:
				held = frames
				return nil
			case 4:
				return append(frames, held...)
			}
			return frames
		}
	}
	for name, c := range map[string]struct {
		scenario string
		tamper   func() tamper
		want     string
	}{
		"loss":                {"transient", onDelivery(3, drop), "where 2 was due"},
		"swap":                {"acked", swap, "where 2 was due"},
		"repeat":              {"manyq", onDelivery(1, twice), "where 5 was due"},
		"repeat of the last":  {"fanout", onDelivery(10, twice), "where 10 was due"},
		"repeat out of order": {"churn", onDelivery(10, twice), "arrived twice"},
		"last byte":           {"acked", onDelivery(5, flip(1)), "not what was published"},
		"number":              {"transient", onDelivery(5, flip(16)), "not what was published"},
		"nack":                {"durable", onMethod(wire.BasicAckID, &wire.BasicNack{DeliveryTag: 1}), "basic.nack"},
		"confirm repeated":    {"sync", onMethod(wire.BasicAckID, &wire.BasicAck{DeliveryTag: 1}), "confirmed twice"},
		"confirm invented":    {"durable", onMethod(wire.BasicAckID, &wire.BasicAck{DeliveryTag: 99, Multiple: true}), "verification failed"},
		"refusal":             {"acked", onMethod(wire.BasicConsumeOkID, &wire.ChannelClose{ReplyCode: 403, ReplyText: "no"}), `403 "no"`},
	} {
		t.Run(name, func(t *testing.T) {
			b := startFaultyBroker(t, c.tamper)
			report, err := Run(t.Context(), Options{Targets: []Target{b.Target}, Scenarios: []string{c.scenario}, Runs: 1, Count: 10})
			if err == nil || !strings.Contains(err.Error(), c.want) || len(report.Scenarios) > 0 {
				t.Errorf("Run = %+v, %v; want no figures and %q", report.Scenarios, err, c.want)
			}
			b.checkCleanedUp(t)
		})
	}
}

func TestLossOfTheLastMessageFailsTheRun(t *testing.T) {
	b := startFaultyBroker(t, onDelivery(10, func([]byte) []byte { return nil }))
	opts := Options{Scenarios: []string{"transient"}, Count: 10, Patience: 200 * time.Millisecond, Targets: []Target{b.Target}}
	scenarios, err := opts.resolve()
	if err != nil {
		t.Fatal(err)
	}
	// On a slow machine patience may run out at an earlier stage, which is as good a failure.
	_, err = runTrial(t.Context(), &opts, step{scenario: scenarios[0], target: &b.Target}, newProgress(nil, 1))
	if err == nil || !strings.Contains(err.Error(), "the broker sent nothing") {
		t.Errorf("error = %v", err)
	}
}

func TestABodySplitAnywherePasses(t *testing.T) {
	b := startFaultyBroker(t, onDelivery(2, func(frames []byte) []byte {
		const size = 1024
		at := len(frames) - size - wire.FrameOverhead
		body := slices.Clone(frames[at+wire.FrameHeaderSize:][:size])
		return wire.AppendBody(append(frames[:at], wire.Heartbeat...), channel, body, wire.FrameOverhead+5)
	}))
	if _, err := Run(t.Context(), Options{Targets: []Target{b.Target}, Scenarios: []string{"acked"}, Runs: 1, Count: 5}); err != nil {
		t.Error(err)
	}
}

func TestAnInterruptCleansUp(t *testing.T) {
	for name, id := range map[string]wire.MethodID{"while declaring": wire.QueueBindOkID, "while publishing": wire.BasicDeliverID} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			b := startFaultyBroker(t, func() tamper {
				return func(_ int, frames []byte) []byte {
					if got, _, _ := (wire.Frame{Payload: frames[wire.FrameHeaderSize:]}).Method(); got == id {
						interrupt()
					}
					return frames
				}
			})
			_, err := Run(ctx, Options{Targets: []Target{b.Target}, Scenarios: []string{"fanout"}, Duration: time.Hour})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("error = %v", err)
			}
			b.checkCleanedUp(t)
		})
	}
}

func TestScenariosPassOnTheRelay(t *testing.T) {
	r, err := startRelay()
	if err != nil {
		t.Fatal(err)
	}
	defer r.stop()
	opts := Options{Targets: []Target{r.target()}, Runs: 1, Count: 41, Ahead: 7, Connections: 9, Ceiling: true, DiskDir: t.TempDir(), Duration: time.Millisecond}
	opts.Targets[0].Name = "relay"
	for _, s := range scenarios {
		if s.name == "idle" || !s.noCeiling && s.scheme == "" {
			opts.Scenarios = append(opts.Scenarios, s.name)
		}
	}
	report, err := Run(t.Context(), opts)
	if err != nil || len(report.Scenarios) != len(opts.Scenarios) {
		t.Fatalf("Run = %+v, %v", report, err)
	}
	for _, s := range report.Scenarios[1:] {
		if cells := s.Rows[0].Cells; cells["relay"].Median <= 0 || cells[ceilingName].Median <= 0 {
			t.Errorf("%s: %+v", s.Name, cells)
		}
	}
	if idle := report.Scenarios[0]; len(idle.Rows) > 0 || !strings.Contains(report.Notes[0], "no CPU or memory figures") {
		t.Errorf("a broker in this process gave %+v and the notes %q", idle, report.Notes)
	}
	if left, _ := os.ReadDir(opts.DiskDir); len(left) > 0 || report.Disk.MBPerSecond <= 0 || report.Disk.SyncsPerSecond <= 0 {
		t.Errorf("disk = %+v, leaving %v", report.Disk, left)
	}
}

func BenchmarkCeiling(b *testing.B) {
	for _, name := range []string{"transient", "acked"} {
		b.Run(name, func(b *testing.B) {
			r, err := startRelay()
			if err != nil {
				b.Fatal(err)
			}
			defer r.stop()
			target := r.target()
			target.Name = "relay"
			b.ReportAllocs()
			if _, err := Run(b.Context(), Options{Targets: []Target{target}, Scenarios: []string{name}, Runs: 1, Count: b.N}); err != nil {
				b.Fatal(err)
			}
		})
	}
}
