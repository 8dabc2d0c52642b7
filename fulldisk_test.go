package warren_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/internal/crashfs"
)

const (
	smallDisk = 4 << 20
	jobBytes  = 8 << 10
)

// fullDisk is a broker whose publisher has been blocked for want of disk.
type fullDisk struct {
	t      *testing.T
	fs     *crashfs.FS
	config warren.Config
	server *warren.Server
	sender *numberedSender
	blocks chan amqp091.Blocking
}

func watchBlocks(conn *brokertest.Conn) chan amqp091.Blocking {
	return conn.NotifyBlocked(make(chan amqp091.Blocking, 1<<12))
}

func newFullDisk(t *testing.T, minFree warren.Size) *fullDisk {
	t.Parallel()
	d := &fullDisk{t: t, fs: crashfs.New(), config: warren.Config{MinFreeDisk: &minFree}}
	d.fs.SetCapacity(smallDisk)
	d.server = startOn(t, d.fs, d.config)
	conn := dialServer(t, d.server)
	conn.Channel().Queue("replies", nil)
	d.sender, d.blocks = newNumberedSender(t, conn, "jobs", jobBytes), watchBlocks(conn)
	return d
}

// fill publishes until it is blocked, with one message unconfirmed.
func (d *fullDisk) fill() {
	d.t.Helper()
	for range 2 * smallDisk / jobBytes {
		confirm, err := d.sender.send()
		brokertest.Check(d.t, err)
		select {
		case <-confirm.Done():
			brokertest.Equal(d.t, "ack", confirm.Acked(), true)
		case b := <-d.blocks:
			brokertest.Equal(d.t, "notice", b, amqp091.Blocking{Active: true, Reason: "low on disk"})
			return
		case <-time.After(brokertest.Patience):
			d.t.Fatal("a publish was neither confirmed nor blocked")
		}
	}
	d.t.Fatal("twice the size of the disk was confirmed")
}

// expectRelief wants the publisher unblocked, and its last message confirmed.
func (d *fullDisk) expectRelief() {
	d.t.Helper()
	brokertest.Equal(d.t, "blocked", brokertest.Receive(d.t, d.blocks).Active, false)
	brokertest.Eventually(d.t, "all is confirmed", func() bool { return d.sender.confirmed() == len(d.sender.confirms) })
}

func TestFullDiskBlocksUntilConsumersDrain(t *testing.T) {
	for name, minFree := range map[string]warren.Size{"to the last byte": 0, "to the free-space limit": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			d := newFullDisk(t, minFree)
			d.fill()
			sent := len(d.sender.confirms)
			if sent*jobBytes < smallDisk/2 {
				t.Fatalf("blocked after only %d messages", sent)
			}
			consumer := dialServer(t, d.server)
			blocks := watchBlocks(consumer)
			ch := consumer.Channel()
			brokertest.Check(t, ch.Qos(10, 0, false))
			deliveries := ch.Subscribe("jobs", "", nil)
			var got []amqp091.Delivery
			for range sent {
				got = append(got, brokertest.Receive(t, deliveries))
				brokertest.Check(t, got[len(got)-1].Ack(false))
			}
			expectNumbered(t, got, sent, sent)
			d.expectRelief()
			brokertest.Equal(t, "notices to the consumer", len(blocks), 0)
		})
	}
}

func TestFullDiskConfirmsNothingFalse(t *testing.T) {
	d := newFullDisk(t, 0)
	d.fill()
	confirmed := d.sender.confirmed()
	server := startOn(t, d.fs.Crash(0), d.config) // it starts on a disk that is still full
	expectNumbered(t, dialServer(t, server).Channel().Drain("jobs"), confirmed, len(d.sender.confirms))
}

func TestFullDiskLetsAWorkerReplyBeforeItAcks(t *testing.T) {
	d := newFullDisk(t, 0)
	d.fill()
	worker := dialServer(t, d.server)
	ch, blocks := worker.Channel(), watchBlocks(worker)
	brokertest.Check(t, ch.Qos(10, 0, false))
	jobs, sent := ch.Subscribe("jobs", "", nil), len(d.sender.confirms)
	for i := range sent {
		job := brokertest.Receive(t, jobs)
		if ch.Send("", "replies", strings.TrimSpace(string(job.Body))); i == 0 {
			brokertest.Equal(t, "worker blocked", brokertest.Receive(t, blocks).Active, true)
		}
		brokertest.Check(t, job.Ack(false))
	}
	d.expectRelief()
	expectNumbered(t, ch.Drain("replies"), sent, sent)
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	d := newFullDisk(t, 0)
	brokertest.Eventually(t, "the next segment and the reserve are taken", func() bool { return d.fs.Used() >= 3*fakeSegmentBytes })
	d.fs.SetCapacity(d.fs.Used())
	d.fill()

	// What needs no disk goes on.
	ch := dialServer(t, d.server).Channel()
	ch.SendMessage("", "replies", amqp091.Publishing{Body: []byte("transient")})
	brokertest.Equal(t, "bodies", brokertest.Bodies(ch.Drain("replies")), []string{"transient"})

	d.fs.SetCapacity(smallDisk)
	d.expectRelief()
	sent := len(d.sender.confirms)
	expectNumbered(t, dialServer(t, startOn(t, d.fs.Crash(0), d.config)).Channel().Drain("jobs"), sent, sent)
}
