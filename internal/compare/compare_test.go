package main

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestWarrenAgreesWithItself(t *testing.T) {
	url := brokertest.Start(t, warren.Config{}).AMQPURL()
	var out strings.Builder
	err := compare(t.Context(), options{A: url, B: url, Seed: 1, Runs: 3, Ops: 100, Patience: 10 * time.Second}, &out)
	if err != nil || !strings.Contains(out.String(), "no repeatable difference") {
		t.Fatalf("got error %v and output:\n%s", err, &out)
	}
}

func TestABrokerThatDiffersIsCaught(t *testing.T) {
	b := brokertest.Start(t, warren.Config{})
	var out strings.Builder
	o := options{A: b.AMQPURL(), B: forgetful(t, b.Addr("amqp")), Seed: 1, Runs: 50, Ops: 30, Shrink: time.Hour}
	if err := compare(t.Context(), o, &out); !errors.Is(err, errDiffer) {
		t.Fatalf("got error %v and output:\n%s", err, &out)
	}
	script, seen, _ := strings.Cut(out.String(), "A:\n")
	a, _, _ := strings.Cut(seen, "B:\n")
	if strings.Count(script, "\n") > 10 || !strings.Contains(a, "! ") || strings.Count(seen, "Redelivered") != strings.Count(a, "Redelivered") {
		t.Errorf("want a short script after which only A redelivers, got:\n%s", &out)
	}
}

// forgetful returns the URL of a relay that clears the redelivered flag of each get.
func forgetful(t *testing.T, broker string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	brokertest.Check(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		brokertest.Check(t, listener.Close())
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", broker)
			if err != nil {
				t.Error(err)
				return
			}
			running.Go(func() {
				_, _ = io.Copy(far, near)
				_ = far.Close()
			})
			running.Go(func() {
				forget(near, brokertest.NewRaw(t, far))
				_ = near.Close()
			})
		}
	})
	return "amqp://" + listener.Addr().String()
}

func forget(to io.Writer, from *brokertest.Raw) {
	for {
		f, err := from.ReadFrame()
		if err != nil {
			return
		}
		if id, args, _ := f.Method(); f.Type == wire.FrameMethod && id == wire.BasicGetOkID {
			args[8] = 0 // the flag follows the delivery tag
		}
		frame := append(wire.AppendFrameStart(nil, f.Type, f.Channel, len(f.Payload)), f.Payload...)
		if _, err := to.Write(append(frame, 0xce)); err != nil {
			return
		}
	}
}

func TestCleaningUp(t *testing.T) {
	b := brokertest.Start(t, warren.Config{})
	s, err := openSide(b.AMQPURL())
	brokertest.Check(t, err)
	for _, st := range generate(1, 0) {
		brokertest.Check(t, s.do(st, false))
	}
	brokertest.Check(t, s.flushRaftLog())
	brokertest.Check(t, s.close())

	conn := b.Dial()
	for _, name := range append(append([]string{sentinel}, queueNames...), exchangeNames...) {
		name = strings.Replace(name, placeholder, s.probe.prefix, 1)
		_, err := conn.Channel().QueueDeclarePassive(name, false, false, false, false, nil)
		brokertest.Refused(t, err, amqp091.NotFound, name)
		brokertest.Refused(t, conn.Channel().ExchangeDeclarePassive(name, "", false, false, false, false, nil), amqp091.NotFound, name)
	}
}

func TestEveryKnownDifferenceIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/rabbitmq-differences.md")
	brokertest.Check(t, err)
	for _, d := range known {
		if !strings.Contains(string(page), "\n| "+d.name+" |") {
			t.Errorf("no row for %q", d.name)
		}
	}
}
