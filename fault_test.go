package warren_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/store/journal"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
)

const (
	fakeDir          = "data"
	fakeSegmentBytes = 128 << 10
)

// startOn runs a broker on a file system that the test can break. Its Close may
// therefore fail.
func startOn(t *testing.T, fs *crashfs.FS, config warren.Config) *warren.Server {
	t.Helper()
	server, err := warren.Start(onFakeDisk(fs, config))
	brokertest.Check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func onFakeDisk(fs *crashfs.FS, config warren.Config) warren.Config {
	config.DataDir, config.Storage = fakeDir, journal.Options{FS: fs, SegmentBytes: fakeSegmentBytes, CheckpointBytes: 2 * fakeSegmentBytes}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.MinFreeDisk == nil {
		config.MinFreeDisk = new(warren.Size(0))
	}
	return config
}

func dialServer(t *testing.T, server *warren.Server) *brokertest.Conn {
	t.Helper()
	return brokertest.Dial(t, server.AMQPURL(), amqp091.Config{})
}

// numberedSender publishes persistent messages numbered from 1, with confirms.
type numberedSender struct {
	ch       *brokertest.Channel
	queue    string
	size     int
	confirms []*amqp091.DeferredConfirmation
}

func newNumberedSender(t *testing.T, conn *brokertest.Conn, queue string, size int) *numberedSender {
	ch := conn.Channel()
	ch.Queue(queue, nil)
	brokertest.Check(t, ch.Confirm(false))
	return &numberedSender{ch: ch, queue: queue, size: size}
}

func (s *numberedSender) send() (*amqp091.DeferredConfirmation, error) {
	body := fmt.Appendf(nil, "%-*d", s.size, len(s.confirms)+1)
	confirm, err := s.ch.PublishWithDeferredConfirm("", s.queue, false, false, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body})
	if err == nil {
		s.confirms = append(s.confirms, confirm)
	}
	return confirm, err
}

// confirmed returns the highest number that the broker has acked.
func (s *numberedSender) confirmed() int {
	n := len(s.confirms)
	for n > 0 && !s.confirms[n-1].Acked() {
		n--
	}
	return n
}

// expectNumbered wants the messages 1 to n in order, for an n from least to most.
func expectNumbered(t *testing.T, deliveries []amqp091.Delivery, least, most int) {
	t.Helper()
	for i, d := range deliveries {
		brokertest.Equal(t, "message", strings.TrimSpace(string(d.Body)), strconv.Itoa(i+1))
	}
	if n := len(deliveries); n < least || n > most {
		t.Fatalf("got %d messages, want %d to %d", n, least, most)
	}
}

func TestServerRebuildsItselfAfterAFailedSync(t *testing.T) {
	t.Parallel()
	fs := crashfs.New()
	server := startOn(t, fs, warren.Config{})
	conn, idle := dialServer(t, server), dialServer(t, server)
	sender := newNumberedSender(t, conn, "jobs", 100)
	const safe = 20
	for range safe {
		confirm, err := sender.send()
		brokertest.Check(t, err)
		brokertest.Equal(t, "ack", confirm.Wait(), true)
	}

	// Syncs go on failing through the first attempts to rebuild.
	var failures atomic.Int64
	fs.FailIf(func(op crashfs.Op, _ string) error {
		if op != crashfs.OpSync {
			return nil
		}
		failures.Add(1)
		return crashfs.ErrInjected
	})
	for range 10 {
		if _, err := sender.send(); err != nil {
			break
		}
	}
	conn.ExpectClose(amqp091.ConnectionForced, "storage failure")
	idle.ExpectClose(amqp091.ConnectionForced, "storage failure")
	brokertest.Equal(t, "last message confirmed", sender.confirmed(), safe)
	seen := failures.Load()
	brokertest.Eventually(t, "another attempt to open the log", func() bool { return failures.Load() > seen })
	fs.FailIf(nil)

	brokertest.Eventually(t, "clients are served again", func() bool {
		conn, err := amqp091.Dial(server.AMQPURL())
		return err == nil && conn.Close() == nil
	})
	later := newNumberedSender(t, dialServer(t, server), "later", 100)
	confirm, err := later.send()
	brokertest.Check(t, err)
	brokertest.Equal(t, "ack", confirm.Wait(), true)

	ch := dialServer(t, startOn(t, fs.Crash(1), warren.Config{})).Channel()
	expectNumbered(t, ch.Drain("jobs"), safe, len(sender.confirms))
	expectNumbered(t, ch.Drain("later"), 1, 1)
}

// flipWhere damages the first file with this extension that holds text.
func flipWhere(t *testing.T, fs *crashfs.FS, extension, text string) (name string) {
	t.Helper()
	entries, err := fs.List(fakeDir)
	brokertest.Check(t, err)
	for _, e := range entries {
		path := filepath.Join(fakeDir, e.Name)
		if at := bytes.Index(fs.Contents(path), []byte(text)); at >= 0 && filepath.Ext(path) == extension {
			brokertest.Check(t, fs.FlipBit(path, int64(at), 0))
			return e.Name
		}
	}
	t.Fatalf("no %s file holds %q", extension, text)
	return ""
}

type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func TestConsumerGoesPastADamagedBody(t *testing.T) {
	t.Parallel()
	fs := crashfs.New()
	server := startOn(t, fs, warren.Config{})
	ch := dialServer(t, server).Channel()
	ch.Queue("jobs", nil)
	ch.Send("", "jobs", "first", "unlucky", "third")
	ch.Sync()
	brokertest.Check(t, server.Close())
	flipWhere(t, fs, ".seg", "unlucky")

	var log sharedLog
	ch = dialServer(t, startOn(t, fs, warren.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})).Channel()
	deliveries := ch.Subscribe("jobs", "", nil)
	ch.Send("", "jobs", "fourth")
	brokertest.Equal(t, "bodies", brokertest.Bodies(brokertest.ReceiveN(t, deliveries, 3)), []string{"first", "third", "fourth"})
	brokertest.Equal(t, "log lines about it", log.count("dropped a damaged message"), 1)
}

func TestDamageStopsStartUntilRepaired(t *testing.T) {
	t.Parallel()
	fs := crashfs.New()
	// With no checkpoint, start-up has to read every batch.
	server := startOn(t, fs, warren.Config{})
	fs.FailIf(func(op crashfs.Op, name string) error {
		if op == crashfs.OpCreate && filepath.Ext(name) == ".tmp" {
			return crashfs.ErrInjected
		}
		return nil
	})
	ch := dialServer(t, server).Channel()
	ch.Queue("jobs", nil)
	ch.Send("", "jobs", "before")
	ch.Sync()
	ch.Queue("unlucky", nil)
	ch.Send("", "jobs", "after")
	ch.Sync()
	fs = fs.Crash(1)
	file := flipWhere(t, fs, ".seg", "unlucky")

	config := onFakeDisk(fs, warren.Config{})
	_, err := warren.Start(config)
	for _, want := range []string{file, "offset", "warren repair"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("Start returned %v, want an error with %q", err, want)
		}
	}
	_, err = core.Repair(journal.Options{Dir: fakeDir, FS: fs})
	brokertest.Check(t, err)
	ch = dialServer(t, startOn(t, fs, config)).Channel()
	brokertest.Equal(t, "bodies", brokertest.Bodies(ch.Drain("jobs")), []string{"before", "after"})
}
