package amqp_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	bt "github.com/warrenmq/warren/internal/brokertest"
)

// filled declares a queue with the messages "0" to n-1.
func filled(ch *bt.Channel, queue string, n int) {
	ch.Queue(queue, nil)
	ch.Send("", queue, numbers(n)...)
}

func TestPrefetchIsForEachConsumerStartedAfterwards(t *testing.T) {
	ch := start(t).Channel()
	filled(ch, "q", 20)
	bt.Check(t, ch.Qos(2, 0, false))
	early := ch.Subscribe("q", "", nil)
	held := gets(t, early, "0", "1")
	bt.Check(t, ch.Qos(3, 0, false))
	hasReady(t, ch, "q", 18)
	gets(t, ch.Subscribe("q", "", nil), "2", "3", "4")

	bt.Check(t, held[1].Ack(true))
	held = gets(t, early, "5", "6")
	bt.Check(t, held[1].Reject(false))
	gets(t, early, "7")
	hasReady(t, ch, "q", 12)
}

func TestGlobalPrefetchIsSharedAndReachesRunningConsumers(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	filled(ch, "a", 10)
	filled(ch, "b", 10)
	unacked := func(want int) {
		t.Helper()
		bt.Equal(t, "messages out", 20-ch.Inspect("a").Messages-ch.Inspect("b").Messages, want)
	}
	bt.Check(t, ch.Qos(2, 0, true))
	a := ch.Subscribe("a", "", nil)
	held := gets(t, a, "0", "1")
	b := ch.Subscribe("b", "", nil)
	unacked(2)
	bt.Check(t, ch.Qos(3, 0, true))
	unacked(3)

	bt.Check(t, ch.Qos(2, 0, true))
	bt.Check(t, held[0].Ack(false))
	unacked(3)
	bt.Check(t, held[1].Ack(false))
	unacked(4)

	bt.Check(t, ch.Qos(0, 0, true))
	bt.ReceiveN(t, a, 8)
	gets(t, b, numbers(10)...)
}

func TestGlobalPrefetchStarvesNoQueue(t *testing.T) {
	ch := start(t).Channel()
	filled(ch, "busy", 100)
	filled(ch, "quiet", 1)
	bt.Check(t, ch.Qos(1, 0, true))
	busy, quiet := ch.Subscribe("busy", "", nil), ch.Subscribe("quiet", "", nil)
	for turns := 0; ch.Inspect("quiet").Messages > 0; turns++ {
		if turns == 3 {
			t.Fatal("the busy queue keeps the channel's only credit")
		}
		bt.Check(t, bt.Receive(t, busy).Ack(false))
	}
	gets(t, quiet, "0")
}

func TestBothPrefetchLimitsApply(t *testing.T) {
	c := start(t).Dial()
	ch := c.Channel()
	filled(ch, "q", 10)
	bt.Check(t, ch.Qos(2, 0, false))
	bt.Check(t, ch.Qos(3, 0, true))
	gets(t, ch.Subscribe("q", "", nil), "0", "1")
	gets(t, ch.Subscribe("q", "", nil), "2")
	hasReady(t, ch, "q", 7)
	gets(t, c.Channel().Subscribe("q", "", nil), numbers(10)[3:]...)
}

func TestGetsAndNoAckConsumersIgnorePrefetch(t *testing.T) {
	ch := start(t).Channel()
	filled(ch, "q", 10)
	bt.Check(t, ch.Qos(1, 0, false))
	bt.Check(t, ch.Qos(1, 0, true))
	ch.Take("q")
	ch.Take("q")
	gets(t, ch.Subscribe("q", "", nil), "2")
	ch.Take("q")
	deliveries, err := ch.Consume("q", "", true, false, false, false, nil)
	bt.Check(t, err)
	gets(t, deliveries, numbers(10)[4:]...)
}

func TestGlobalPrefetchServesManyConsumersInTurn(t *testing.T) {
	ch := start(t).Channel()
	queues := numbers(20)
	bt.Check(t, ch.Qos(1, 0, true))
	var consumers []<-chan amqp091.Delivery
	for _, queue := range queues {
		filled(ch, queue, 3)
		consumers = append(consumers, ch.Subscribe(queue, queue, nil))
	}
	// Some leave while they wait, and the credit must not stop at their places.
	for _, queue := range queues[5:10] {
		bt.Check(t, ch.Cancel(queue, false))
	}
	consumers = slices.Delete(consumers, 5, 10)
	bt.Check(t, gets(t, consumers[0], "0")[0].Ack(false))
	for round := range 2 {
		bt.Check(t, gets(t, consumers[0], strconv.Itoa(round+1))[0].Ack(false))
		for _, c := range consumers[1:] {
			bt.Check(t, gets(t, c, strconv.Itoa(round))[0].Ack(false))
		}
	}
}
