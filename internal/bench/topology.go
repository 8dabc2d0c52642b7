package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// topology is what a trial has declared, all under one random name. Nothing else is deleted.
type topology struct {
	name     string
	exchange string
	queues   []string
}

// lane is where one publisher sends and its consumers listen.
type lane struct {
	queues []string
	routes [][]byte // message n takes route n modulo their number
	bodies *bodies
}

// declare creates the scenario's exchange, queues and bindings.
func (t *trial) declare() (lanes []lane, err error) {
	// Always on the first node, since RabbitMQ lets the node that declares a queue lead it.
	c, err := dial(t.ctx, t.target, t.opts, &t.reads)
	if err != nil {
		return nil, err
	}
	defer c.drop()
	t.owned.name = "bench-" + strings.ToLower(rand.Text()[:8])
	// An interrupt must not abandon a declare, or the broker could act on it after the clean-up.
	c.outlive(t.opts.Patience)
	call := func(request, reply wire.Method) {
		if err == nil {
			err = context.Cause(t.ctx)
		}
		if err == nil {
			err = c.call(request, reply)
		}
	}
	if t.exchange != "" {
		t.owned.exchange = t.owned.name
		call(&wire.ExchangeDeclare{Exchange: t.owned.exchange, Type: t.exchange}, &wire.ExchangeDeclareOk{})
	}
	arguments := t.features.queueArgs.With(queueTypeArg, message.String(t.queueType))
	if t.clustered && t.queueType == quorum {
		arguments = arguments.With("x-quorum-initial-group-size", message.Int32(int32(1+len(t.target.nodes))))
	}
	for i := 0; i < t.lanes && err == nil; i++ {
		l := lane{bodies: newBodies(t.size, t.scheme != "")}
		for range t.queues {
			queue := fmt.Sprintf("%s-%d", t.owned.name, len(t.owned.queues))
			t.owned.queues, l.queues = append(t.owned.queues, queue), append(l.queues, queue)
			call(&wire.QueueDeclare{Queue: queue, Durable: t.persistent, Arguments: arguments}, &wire.QueueDeclareOk{})
			patterns, keys := t.routing(queue)
			for _, pattern := range patterns {
				call(&wire.QueueBind{Queue: queue, Exchange: t.owned.exchange, RoutingKey: pattern}, &wire.QueueBindOk{})
			}
			for _, key := range keys {
				l.routes = append(l.routes, message.AppendRoute(nil, t.owned.exchange, key))
			}
		}
		lanes = append(lanes, l)
	}
	if err != nil {
		return nil, fmt.Errorf("declare: %w", err)
	}
	return lanes, c.close()
}

// declareLane is declare for a scenario that has one lane.
func (t *trial) declareLane() (lane, error) {
	lanes, err := t.declare()
	if err != nil {
		return lane{}, err
	}
	return lanes[0], nil
}

const keysPerBinding = 3

// routing returns the binding keys of a queue, and routing keys that reach it.
func (s scenario) routing(queue string) (patterns, keys []string) {
	switch s.exchange {
	case "":
		return nil, []string{queue}
	case "fanout":
		return []string{""}, []string{""}
	}
	shapes := []string{"region%[1]d.device%[2]d.*.value", "region%[1]d.device%[2]d.#", "*.device%[2]d.#", "#.device%[2]d.*.value"}
	for device := range s.bindings {
		patterns = append(patterns, fmt.Sprintf(shapes[device%len(shapes)], device%100, device))
	}
	const scatter = 7919 // a prime, so that every key comes up once, far from its neighbours
	for i := range keysPerBinding * s.bindings {
		n := i * scatter % (keysPerBinding * s.bindings)
		device := n / keysPerBinding
		keys = append(keys, fmt.Sprintf("region%d.device%d.sensor%d.value", device%100, device, n%keysPerBinding))
	}
	return patterns, keys
}

// cleanUp deletes what the trial declared, whatever became of the trial.
func (t *trial) cleanUp() error {
	if t.owned.exchange == "" && len(t.owned.queues) == 0 {
		return nil
	}
	if err := t.delete(); err != nil {
		return fmt.Errorf("could not delete the queues and exchange that start with %s: %w", t.owned.name, err)
	}
	return nil
}

func (t *trial) delete() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 2*time.Minute)
	defer cancel()
	c, err := dial(ctx, t.target, t.opts, nil)
	if err != nil {
		return err
	}
	defer c.drop()
	if t.owned.exchange != "" {
		if err := c.call(&wire.ExchangeDelete{Exchange: t.owned.exchange}, &wire.ExchangeDeleteOk{}); err != nil {
			return err
		}
	}
	for _, queue := range t.owned.queues {
		if err := c.call(&wire.QueueDelete{Queue: queue}, &wire.QueueDeleteOk{}); err != nil {
			return err
		}
	}
	return c.close()
}
