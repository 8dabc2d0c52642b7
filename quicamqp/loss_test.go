package quicamqp_test

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/amqp/wire"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// transfer sends messages to the broker and back on each of several channels, calls
// midway as they flow, and checks that each arrives once and in order.
func transfer(t *testing.T, conn *bt.Conn, channels, messages int, pause time.Duration, midway func()) {
	t.Helper()
	want := numbered(messages)
	got, opened := make([][]string, channels), make([]*bt.Channel, channels)
	inputs := make([]<-chan amqp091.Delivery, channels)
	for i := range channels {
		opened[i] = conn.Channel()
		opened[i].Queue(strconv.Itoa(i), nil)
		inputs[i] = consume(t, opened[i], strconv.Itoa(i))
	}
	var running sync.WaitGroup
	for i, deliveries := range inputs {
		running.Go(func() {
			for d := range deliveries {
				if got[i] = append(got[i], string(d.Body)); len(got[i]) == messages {
					return
				}
			}
		})
	}
	for n, body := range want {
		if n == messages/2 && midway != nil {
			running.Go(midway)
		}
		for i, ch := range opened {
			ch.Send("", strconv.Itoa(i), body)
			time.Sleep(pause)
		}
	}
	running.Wait()
	for i, ch := range opened {
		bt.Equal(t, "bodies", got[i], want)
		bt.Equal(t, "left over", ch.Inspect(strconv.Itoa(i)).Messages, 0)
		bt.Equal(t, "extra deliveries", len(inputs[i]), 0)
	}
	bt.Check(t, conn.Close())
}

func TestNothingIsLostRepeatedOrReordered(t *testing.T) {
	// Only the slow pace leaves room for spare copies.
	for name, pause := range map[string]time.Duration{"in bulk": 0, "at a slow pace": 20 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, setup{conditions: rough, seed: 1}, func(t *testing.T, w *world) { transfer(t, w.dial(), 4, 100, pause, nil) })
		})
	}
}

func TestPublishesJustBeforeCloseAllArrive(t *testing.T) {
	eachServer(t, setup{conditions: rough, seed: 2}, func(t *testing.T, w *world) {
		direct := w.direct()
		direct.Queue("q", nil)
		for round := range 10 {
			conn := w.dial()
			for _, ch := range []*bt.Channel{conn.Channel(), conn.Channel(), conn.Channel(), conn.Channel()} {
				ch.Send("", "q", numbered(100)...)
			}
			bt.Check(t, conn.Close())
			bt.Equal(t, "messages", direct.Inspect("q").Messages, 400*(round+1))
		}
	})
}

func TestPublishesArriveWhenOnlyTheSocketIsClosed(t *testing.T) {
	eachServer(t, setup{conditions: rough, seed: 3}, func(t *testing.T, w *world) {
		direct := w.direct()
		direct.Queue("q", nil)
		r := w.dialRaw()
		r.Handshake(bt.Login{})
		r.OpenChannel(1)
		for _, body := range numbered(500) {
			r.Publish(1, wire.BasicPublish{RoutingKey: "q"}, nil, body)
		}
		bt.Check(t, r.Close())
		bt.Equal(t, "bodies", bt.Bodies(bt.ReceiveN(t, consume(t, direct, "q"), 500)), numbered(500))
	})
}

func TestThreeThousandChannelOpens(t *testing.T) {
	simulate(t, setup{conditions: rough, seed: 4}, func(t *testing.T, w *world) {
		conn := w.dial()
		bt.Equal(t, "channel-max", conn.Config.ChannelMax, 255)
		var opening sync.WaitGroup
		for range 30 {
			opening.Go(func() {
				for range 100 {
					ch, err := conn.Connection.Channel()
					if err == nil {
						err = ch.Close()
					}
					if err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		opening.Wait()
		bt.Check(t, conn.Close())
	})
}

// Packets are encrypted, so the link knows the withheld stream's by their size.
func TestWithheldStreamLeavesTheOthersFlowing(t *testing.T) {
	for name, up := range map[string]bool{"publishing": true, "consuming": false} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, setup{conditions: clean, listen: noSpares}, func(t *testing.T, w *world) {
				conn := w.dial()
				from, to := []*bt.Channel{conn.Channel(), conn.Channel()}, []*bt.Channel{w.direct(), w.direct()}
				if !up {
					from, to = to, from
				}
				to[0].Queue("withheld", nil)
				to[1].Queue("free", nil)
				withheld, free := consume(t, to[0], "withheld"), consume(t, to[1], "free")
				time.Sleep(time.Second)

				w.set(conditions{delay: clean.delay, drop: func(toServer bool, size int) bool { return toServer == up && size > 600 }})
				large := strings.Repeat("x", 600)
				from[0].Send("", "withheld", large)
				for _, body := range numbered(20) {
					time.Sleep(100*time.Millisecond + time.Nanosecond) // never in the instant of a retransmission
					from[1].Send("", "free", body)
					bt.Equal(t, "body", string(bt.Receive(t, free).Body), body)
				}
				select {
				case <-withheld:
					t.Fatal("the link did not withhold the message")
				default:
				}
				w.set(clean)
				bt.Equal(t, "body", string(bt.Receive(t, withheld).Body), large)
			})
		})
	}
}

func TestAddressChangesMidTransfer(t *testing.T) {
	for name, change := range map[string]func(*link){"NAT rebinding": (*link).rebind, "another network": (*link).roam} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{conditions: rough, seed: 5}, func(t *testing.T, w *world) {
				transfer(t, w.dial(), 2, 100, 200*time.Millisecond, func() {
					for range 3 {
						change(w.link)
						time.Sleep(7 * time.Second)
					}
				})
			})
		})
	}
}

// lines is a log that a test can wait for.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestClientMigratesWheneverItsNetworkChanges(t *testing.T) {
	simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		log := make(lines, 100)
		w.dialer.Logger = slog.New(slog.NewTextHandler(log, nil))
		ch := w.dial().Channel()
		for range 12 { // more than there are connection ids at one time
			w.roam()
			time.Sleep(3 * time.Second)
			bt.Equal(t, "lines logged", len(log), 1)
			failsWith(t, errors.New(<-log), "moved to a new path", w.Source().String())
			ch.Sync()
			time.Sleep(3 * time.Second)
		}
		w.change(func() { bt.Equal(t, "sockets", w.sockets, 2) })
	})
}

func TestIdleConsumerIsFoundAtItsNewAddress(t *testing.T) {
	simulate(t, setup{conditions: clean}, func(t *testing.T, w *world) {
		direct := w.direct()
		direct.Queue("q", nil)
		deliveries := consume(t, w.dial().Channel(), "q")
		time.Sleep(time.Second)
		w.rebind()
		direct.Send("", "q", "m")
		bt.Equal(t, "body", string(bt.Receive(t, deliveries).Body), "m")
	})
}

func TestBlackoutIsSurvived(t *testing.T) {
	eachServer(t, setup{conditions: rough, seed: 6}, func(t *testing.T, w *world) {
		transfer(t, w.dial(), 4, 100, 10*time.Millisecond, func() {
			w.set(conditions{loss: 1})
			time.Sleep(30 * time.Second)
			w.set(rough)
		})
	})
}

func TestLongRoundTripIsSurvived(t *testing.T) {
	satellite := rough
	satellite.delay = 300 * time.Millisecond
	eachServer(t, setup{conditions: satellite, seed: 7}, func(t *testing.T, w *world) {
		w.dialer.Timeout = time.Minute
		transfer(t, w.dial(), 4, 100, 10*time.Millisecond, nil)
	})
}

// delays returns the sorted one-way delays of messages that 16 channels publish at a rate.
func delays(t *testing.T, s setup, perSecond, messages int) (all []time.Duration) {
	simulate(t, s, func(t *testing.T, w *world) {
		direct, conn := w.direct(), w.dial()
		direct.Queue("q", nil)
		deliveries := consume(t, direct, "q")
		var channels []*bt.Channel
		for range 16 {
			channels = append(channels, conn.Channel())
		}
		start, period := time.Now(), time.Second/time.Duration(perSecond)
		var receiving sync.WaitGroup
		receiving.Go(func() {
			for range messages {
				n, _ := strconv.Atoi((<-deliveries).MessageId)
				all = append(all, time.Since(start)-time.Duration(n)*period)
			}
		})
		for n := range messages {
			channels[n%16].SendMessage("", "q", amqp091.Publishing{MessageId: strconv.Itoa(n), Body: make([]byte, 256)})
			time.Sleep(period)
		}
		receiving.Wait()
	})
	slices.Sort(all)
	return all
}

func TestSpareCopiesSaveMostLostMessagesTheRoundTrip(t *testing.T) {
	late := func(s setup) int {
		s.conditions, s.seed = conditions{delay: clean.delay, loss: 0.05}, 8
		all := delays(t, s, 80, 1500)
		punctual, _ := slices.BinarySearch(all, 45*time.Millisecond)
		return len(all) - punctual
	}
	without := late(setup{listen: noSpares})
	for _, role := range []role{own, follower} {
		if with := late(setup{role: role}); with*2 > without {
			t.Errorf("%q: %d messages were late with spare copies, and %d without", role, with, without)
		}
	}
}
