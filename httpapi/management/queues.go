package management

import (
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

type queueForm struct {
	rabbitjson.Queue
	Type      string `json:"type"`
	State     string `json:"state"`
	Node      string `json:"node"`
	Exclusive bool   `json:"exclusive"`
	lengths
	Bytes              int64     `json:"message_bytes"`
	ReadyBytes         int64     `json:"message_bytes_ready"`
	Consumers          int       `json:"consumers"`
	Memory             int64     `json:"memory"`
	Policy             *string   `json:"policy"`
	OperatorPolicy     *string   `json:"operator_policy"`
	PolicyDefinition   api.Table `json:"effective_policy_definition"`
	DeadLetterExchange *string   `json:"dead_letter_exchange"`
	Owner              *named    `json:"owner_pid_details,omitempty"`
	Stats              traffic   `json:"message_stats"`
}

func (c *call) showQueue(q core.Queue) queueForm {
	s := q.Status()
	form := queueForm{
		Queue: rabbitjson.ShowQueue(s.VHost, s.QueueSpec, s.Type), Type: s.Type, State: "running", Node: c.options.NodeName, Exclusive: s.Exclusive,
		lengths: c.showLengths(s.Depth, growthOf(&s.Traffic)), Bytes: s.ReadyBytes, ReadyBytes: s.ReadyBytes, Consumers: s.Consumers, Memory: s.Memory,
		Policy: orNull(s.Policy), PolicyDefinition: api.Table(s.PolicyDefinition), DeadLetterExchange: s.DeadLetterExchange, Stats: showTraffic(&s.Traffic),
	}
	if s.Owner != "" {
		form.Owner = &named{s.Owner}
	}
	return form
}

// queueCounters says what each figure in a queue's message_stats adds up.
var queueCounters = map[string][]core.Event{
	"publish": {core.Published}, "deliver": {core.Delivered}, "deliver_no_ack": {core.DeliveredNoAck}, "get": {core.Got},
	"get_no_ack": {core.GotNoAck}, "get_empty": {core.GotEmpty}, "deliver_get": handedOut, "redeliver": {core.Redelivered}, "ack": {core.Acked},
}

// queueKeys are for the fields that can be had without a queue's whole Status.
func queueKeys() map[string]func(core.Queue) sortKey {
	readyBytes := func(q core.Queue) sortKey { return byNumber(q.Depth().ReadyBytes) }
	keys := map[string]func(core.Queue) sortKey{
		"vhost": nil, "node": nil, "state": nil,
		"message_bytes": readyBytes, "message_bytes_ready": readyBytes,

		"name":                    func(q core.Queue) sortKey { return sortKey{text: q.Name()} },
		"type":                    func(q core.Queue) sortKey { return sortKey{text: q.Type()} },
		"messages":                func(q core.Queue) sortKey { d := q.Depth(); return byNumber(d.Ready + d.Unacked) },
		"messages_ready":          func(q core.Queue) sortKey { return byNumber(q.Depth().Ready) },
		"messages_unacknowledged": func(q core.Queue) sortKey { return byNumber(q.Depth().Unacked) },
		"messages_delayed":        func(q core.Queue) sortKey { return byNumber(q.Depth().Delayed) },
		"consumers":               func(q core.Queue) sortKey { return byNumber(q.Depth().Consumers) },
	}
	now := time.Now()
	for name, events := range queueCounters {
		keys["message_stats."+name+"_details.rate"] = func(q core.Queue) sortKey { return byNumber(q.Rate(now, events...)) }
		keys["message_stats."+name] = func(q core.Queue) sortKey {
			traffic := q.Traffic()
			count, _ := sum(&traffic, events...)
			return byNumber(count)
		}
	}
	return keys
}

func listQueues(c *call) error {
	var unattended bool
	if err := c.flags(map[string]*bool{"unattended": &unattended}); err != nil {
		return err
	}
	queues := visible(c, c.broker.Queues)
	if unattended {
		queues = marked(queues, mapAll(queues, func(q core.Queue) bool {
			d := q.Depth()
			return d.Ready > 0 && d.Consumers == 0 && q.Type() != "stream"
		}))
	}
	return listing[core.Queue, queueForm]{name: core.Queue.Name, show: c.showQueue, quick: queueKeys()}.send(c, queues)
}

func (c *call) queue() (core.Queue, error) {
	q, ok := c.broker.Queue(c.vhost, c.name("queue"))
	if !ok {
		return q, errNotFound
	}
	return q, nil
}

func getQueue(c *call) error {
	q, err := c.queue()
	if err != nil {
		return err
	}
	form := struct {
		queueForm
		ConsumerDetails []consumerForm `json:"consumer_details"`
		ExclusiveTag    *string        `json:"exclusive_consumer_tag"`
		SingleActiveTag *string        `json:"single_active_consumer_tag"`
	}{queueForm: c.showQueue(q), ConsumerDetails: []consumerForm{}}
	for _, consumer := range q.Consumers() {
		form.ConsumerDetails = append(form.ConsumerDetails, c.showConsumer(consumer))
		if consumer.Exclusive {
			form.ExclusiveTag = &consumer.Tag
		}
		if consumer.SingleActive && consumer.Active {
			form.SingleActiveTag = &consumer.Tag
		}
	}
	return answer(c, form)
}

func putQueue(c *call, s *core.Session) error {
	var spec core.QueueSpec
	if err := c.read(func(o *object) { spec = rabbitjson.ReadQueue(o, c.name("queue"), false) }); err != nil {
		return err
	}
	if err := c.checkNesting(spec.Args); err != nil {
		return err
	}
	_, existed := c.broker.Queue(c.vhost, spec.Name)
	_, err := s.DeclareQueue(spec)
	return c.put(existed, err)
}

func deleteQueue(c *call, s *core.Session) error {
	var ifUnused, ifEmpty bool
	if err := c.flags(map[string]*bool{"if-unused": &ifUnused, "if-empty": &ifEmpty}); err != nil {
		return err
	}
	q, err := c.queue()
	if err == nil {
		_, err = s.DeleteQueue(q.Name(), ifUnused, ifEmpty)
	}
	return c.done(err)
}

func purgeQueue(c *call, s *core.Session) error {
	_, err := s.Purge(c.name("queue"))
	return c.done(gone(err))
}
