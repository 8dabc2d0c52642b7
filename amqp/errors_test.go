package amqp_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// request encodes a method for channel 1, with content if it is a publish.
func request(m bt.Method, props message.Properties) []byte {
	if publish, ok := m.(wire.BasicPublish); ok {
		return published(1, publish, props, "body")
	}
	return m.Append(nil, 1)
}

// errorCase is a series of methods on channel 1, of which the last fails.
type errorCase struct {
	text    string // the whole reply text, or its start followed by "..."
	methods []bt.Method
	props   message.Properties
}

func fails(text string, methods ...bt.Method) errorCase {
	return errorCase{text: text, methods: methods}
}

func publishFails(text string, props message.Properties) errorCase {
	return errorCase{text, []bt.Method{toQ}, props}
}

// provoke runs the case, and returns the close with which it ends.
func provoke[M bt.Method](r *bt.Raw, c errorCase) M {
	for _, m := range c.methods {
		r.SendBytes(request(m, c.props))
	}
	for {
		if m, ok := r.Next().Method.(M); ok {
			return m
		}
	}
}

func (c errorCase) check(t *testing.T, code wire.ReplyCode, got wire.ChannelClose) {
	t.Helper()
	want := wire.ChannelClose{ReplyCode: code, ReplyText: code.String() + " - " + c.text, Cause: c.methods[len(c.methods)-1].ID()}
	if prefix, ok := strings.CutSuffix(want.ReplyText, "..."); ok && strings.HasPrefix(got.ReplyText, prefix) {
		want.ReplyText = got.ReplyText
	}
	bt.Equal(t, "close", got, want)
}

func (c errorCase) name() string { return c.methods[len(c.methods)-1].ID().String() + " " + c.text }

// startFurnished gives the error cases what they name.
func startFurnished(t *testing.T) *bt.Broker {
	b := start(t)
	r := b.Raw()
	r.Send(1,
		wire.QueueDeclare{Queue: "q", Durable: true, NoWait: true},
		wire.QueueDeclare{Queue: "full", NoWait: true},
		wire.QueueDeclare{Queue: "theirs", Exclusive: true, NoWait: true},
		wire.QueueDeclare{Queue: "ttl", NoWait: true, Arguments: table("x-message-ttl", message.Int32(1000))},
		wire.QueueDeclare{Queue: "single", NoWait: true, Arguments: table("x-single-active-consumer", message.Bool(true))},
		wire.QueueDeclare{Queue: "used", NoWait: true},
		wire.BasicConsume{Queue: "used", NoWait: true},
		wire.QueueDeclare{Queue: "taken", NoWait: true},
		wire.BasicConsume{Queue: "taken", Exclusive: true, NoWait: true},
		wire.ExchangeDeclare{Exchange: "x", Type: "direct", NoWait: true},
		wire.ExchangeDeclare{Exchange: "inner", Type: "direct", Internal: true, NoWait: true},
		wire.QueueBind{Queue: "q", Exchange: "x", NoWait: true},
	)
	r.Publish(1, wire.BasicPublish{RoutingKey: "full"}, nil, "m")
	r.Sync(1)
	return b
}

const (
	onDefault  = "operation not permitted on the default exchange"
	noQueue    = "no queue 'none' in vhost '/'"
	noExchange = "no exchange 'none' in vhost '/'"
	noPrevious = "no previously declared queue"
	locked     = "cannot obtain exclusive access to locked queue 'theirs' in vhost '/'..."
	replyTo    = "amq.rabbitmq.reply-to"
)

var channelErrors = map[wire.ReplyCode][]errorCase{
	403: {
		fails("queue name 'amq.new' contains reserved prefix 'amq.*'", wire.QueueDeclare{Queue: "amq.new"}),
		fails("exchange name 'amq.new' contains reserved prefix 'amq.*'", wire.ExchangeDeclare{Exchange: "amq.new", Type: "direct"}),
		fails("deletion of system exchange 'amq.direct' in vhost '/' not allowed", wire.ExchangeDelete{Exchange: "amq.direct"}),
		fails(onDefault, wire.ExchangeDeclare{Type: "direct", Durable: true}),
		fails(onDefault, wire.ExchangeDeclare{Passive: true}),
		fails(onDefault, wire.ExchangeDelete{}),
		fails(onDefault, wire.QueueBind{Queue: "q"}),
		fails(onDefault, wire.QueueUnbind{Queue: "q", RoutingKey: "q"}),
		fails(onDefault, wire.ExchangeBind{Source: "x"}),
		fails(onDefault, wire.ExchangeBind{Destination: "x"}),
		fails("cannot publish to internal exchange 'inner' in vhost '/'", wire.BasicPublish{Exchange: "inner"}),
		fails("queue 'taken' in vhost '/' in exclusive use", wire.BasicConsume{Queue: "taken"}),
		fails("queue 'used' in vhost '/' in exclusive use", wire.BasicConsume{Queue: "used", Exclusive: true}),
		fails("queue 'single' in vhost '/' in exclusive use", wire.BasicConsume{Queue: "single", Exclusive: true}),
	},
	404: {
		fails(noQueue, wire.QueueDeclare{Queue: "none", Passive: true}),
		fails(noQueue, wire.QueueBind{Queue: "none", Exchange: "x"}),
		fails(noQueue, wire.QueuePurge{Queue: "none"}),
		fails(noQueue, wire.BasicGet{Queue: "none"}),
		fails(noQueue, wire.BasicConsume{Queue: "none"}),
		fails(noQueue, wire.BasicConsume{Queue: "none", NoWait: true}),
		fails(noExchange, wire.ExchangeDeclare{Exchange: "none", Passive: true}),
		fails(noExchange, wire.QueueBind{Queue: "q", Exchange: "none"}),
		fails(noExchange, wire.ExchangeBind{Source: "none", Destination: "x"}),
		fails(noExchange, wire.ExchangeBind{Source: "x", Destination: "none"}),
		fails(noExchange, wire.BasicPublish{Exchange: "none"}),
		fails(noExchange, wire.TxSelect{}, wire.BasicPublish{Exchange: "none"}),
		fails(noPrevious, wire.QueuePurge{}),
		fails(noPrevious, wire.QueueDelete{}),
		fails(noPrevious, wire.BasicGet{}),
		fails(noPrevious, wire.BasicConsume{}),
		fails(noPrevious, wire.QueueBind{Exchange: "x"}),
	},
	405: {
		fails(locked, wire.QueueDeclare{Queue: "theirs", Exclusive: true}),
		fails(locked, wire.QueueDeclare{Queue: "theirs", Passive: true}),
		fails(locked, wire.QueueBind{Queue: "theirs", Exchange: "x"}),
		fails(locked, wire.QueueUnbind{Queue: "theirs", Exchange: "x"}),
		fails(locked, wire.QueuePurge{Queue: "theirs"}),
		fails(locked, wire.QueueDelete{Queue: "theirs"}),
		fails(locked, wire.BasicGet{Queue: "theirs"}),
		fails(locked, wire.BasicConsume{Queue: "theirs"}),
		fails("cannot obtain exclusive access to locked queue 'q'...", wire.QueueDeclare{Queue: "q", Durable: true, Exclusive: true}),
		fails("cannot obtain exclusive access to locked queue 'mine'...", wire.QueueDeclare{Queue: "mine", Exclusive: true}, wire.QueueDeclare{Queue: "mine"}),
	},
	406: {
		fails("inequivalent arg 'durable' for queue 'q' in vhost '/': received 'false' but current is 'true'", wire.QueueDeclare{Queue: "q"}),
		fails("inequivalent arg 'auto_delete' for queue 'q' in vhost '/': received 'true' but current is 'false'", wire.QueueDeclare{Queue: "q", Durable: true, AutoDelete: true}),
		fails("inequivalent arg 'x-message-ttl' for queue 'ttl' in vhost '/': received none but current is the value '1000' of type 'signedint'", wire.QueueDeclare{Queue: "ttl"}),
		fails("inequivalent arg 'x-message-ttl' for queue 'ttl' in vhost '/': received '5' but current is '1000'", wire.QueueDeclare{Queue: "ttl", Arguments: table("x-message-ttl", message.Int32(5))}),
		fails("inequivalent arg 'x-message-ttl' for queue 'full' in vhost '/': received the value '5' of type 'long' but current is none", wire.QueueDeclare{Queue: "full", Arguments: table("x-message-ttl", message.Int64(5))}),
		fails("inequivalent arg 'type' for exchange 'x' in vhost '/': received 'topic' but current is 'direct'", wire.ExchangeDeclare{Exchange: "x", Type: "topic"}),
		fails("inequivalent arg 'durable' for exchange 'x' in vhost '/': received 'true' but current is 'false'", wire.ExchangeDeclare{Exchange: "x", Type: "direct", Durable: true}),
		fails("inequivalent arg 'auto_delete' for exchange 'x'...", wire.ExchangeDeclare{Exchange: "x", Type: "direct", AutoDelete: true}),
		fails("inequivalent arg 'internal' for exchange 'x'...", wire.ExchangeDeclare{Exchange: "x", Type: "direct", Internal: true}),
		fails("inequivalent arg 'alternate-exchange' for exchange 'x'...", wire.ExchangeDeclare{Exchange: "x", Type: "direct", Arguments: table("alternate-exchange", message.String("y"))}),
		fails("inequivalent arg 'type' for exchange 'amq.direct'...", wire.ExchangeDeclare{Exchange: "amq.direct", Type: "topic", Durable: true}),
		fails("unknown exchange type 'x'", wire.ExchangeDeclare{Exchange: "new", Type: "x"}),
		fails("invalid arg 'x-message-ttl' for queue 'new' in vhost '/'...", wire.QueueDeclare{Queue: "new", Arguments: table("x-message-ttl", message.Float64(1.5))}),
		fails("invalid arg 'x-max-priority' for queue 'new' in vhost '/'...", wire.QueueDeclare{Queue: "new", Arguments: table("x-max-priority", message.Int32(2e9))}),
		fails("invalid arg 'alternate-exchange' for exchange 'new' in vhost '/'...", wire.ExchangeDeclare{Exchange: "new", Type: "direct", Arguments: table("alternate-exchange", message.Int32(1))}),
		fails("invalid arg 'x-priority' for queue 'q' in vhost '/'...", wire.BasicConsume{Queue: "q", Arguments: table("x-priority", message.String("high"))}),
		fails("invalid binding from exchange 'amq.headers'...", wire.QueueBind{Queue: "q", Exchange: "amq.headers", Arguments: table("x-match", message.String("some"))}),
		fails("invalid binding from exchange 'hash'...", wire.ExchangeDeclare{Exchange: "hash", Type: "x-consistent-hash"}, wire.QueueBind{Queue: "q", Exchange: "hash", RoutingKey: "heavy"}),
		fails("queue 'full' in vhost '/' not empty", wire.QueueDelete{Queue: "full", IfEmpty: true}),
		fails("queue 'used' in vhost '/' in use", wire.QueueDelete{Queue: "used", IfUnused: true}),
		fails("exchange 'x' in vhost '/' in use", wire.ExchangeDelete{Exchange: "x", IfUnused: true}),
		fails("unknown delivery tag 82", wire.BasicAck{DeliveryTag: 82}),
		fails("unknown delivery tag 82", wire.BasicAck{DeliveryTag: 82, Multiple: true}),
		fails("unknown delivery tag 82", wire.BasicNack{DeliveryTag: 82}),
		fails("unknown delivery tag 82", wire.BasicReject{DeliveryTag: 82}),
		fails("unknown delivery tag 82", wire.TxSelect{}, wire.BasicAck{DeliveryTag: 82}),
		fails("unknown delivery tag 0", wire.BasicAck{}),
		fails("cannot switch from tx to confirm mode", wire.TxSelect{}, wire.ConfirmSelect{}),
		fails("cannot switch from confirm to tx mode", wire.ConfirmSelect{}, wire.TxSelect{}),
		fails("channel is not transactional", wire.TxCommit{}),
		fails("channel is not transactional", wire.TxRollback{}),
		fails("reply consumer cannot acknowledge", wire.BasicConsume{Queue: replyTo}),
		fails("reply consumer already set", wire.BasicConsume{Queue: replyTo, NoAck: true}, wire.BasicConsume{Queue: replyTo, NoAck: true}),
		publishFails("fast reply consumer does not exist", persistent.WithText(message.ReplyTo, replyTo)),
		publishFails("user_id property set to 'other' but authenticated user was 'guest'", persistent.WithText(message.UserID, "other")),
		publishFails("invalid expiration '-1'...", persistent.WithText(message.Expiration, "-1")),
		publishFails("invalid expiration 'soon'...", persistent.WithText(message.Expiration, "soon")),
		publishFails("invalid header 'CC'...", persistent.WithHeaders(table("CC", message.String("q")))),
		publishFails("invalid header 'BCC'...", persistent.WithHeaders(table("BCC", message.String("q")))),
	},
}

func TestChannelErrors(t *testing.T) {
	b := startFurnished(t)
	for code, cases := range channelErrors {
		for _, c := range cases {
			t.Run(c.name(), func(t *testing.T) {
				r := b.For(t).Raw()
				r.OpenChannel(2)
				c.check(t, code, *provoke[*wire.ChannelClose](r, c))
				r.Send(1, wire.ChannelCloseOk{})
				r.Sync(2)
				r.OpenChannel(1)
			})
		}
	}
	holds(t, b.Channel(), "q")
	absent(t, b.Dial(), "queue", "new")
	absent(t, b.Dial(), "exchange", "new")
}

var connectionErrors = map[wire.ReplyCode][]errorCase{
	502: {
		fails("...", wire.QueueDeclare{Queue: "new", Arguments: nested(65)}),
		fails("...", wire.ExchangeDeclare{Exchange: "new", Type: "direct", Arguments: message.Table("\x01k?")}),
		fails("...", wire.QueueBind{Queue: "q", Exchange: "x", Arguments: message.Table("\x01kS\xff\xff\xff\xff")}),
		fails("...", wire.BasicConsume{Queue: "q", Arguments: message.Table("\x09k")}),
		publishFails("...", persistent.WithHeaders(nested(65))),
		publishFails("...", message.Properties("\x80\x00\x09short")),
	},
	503: {
		fails("unexpected 'basic.deliver' on channel 1", wire.BasicDeliver{}),
		fails("unexpected 'connection.open' on channel 1", wire.ConnectionOpen{}),
	},
	504: {
		fails("second 'channel.open' seen", wire.ChannelOpen{}),
		fails("expected 'channel.open'", wire.ChannelClose{}, wire.BasicQos{}),
	},
	530: {
		fails("attempt to reuse consumer tag 'c'", wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, wire.BasicConsume{Queue: "used", ConsumerTag: "c"}),
	},
	540: {
		fails("immediate=true", wire.BasicPublish{RoutingKey: "q", Immediate: true}),
		fails("active=false", wire.ChannelFlow{}),
		fails("requeue=false", wire.BasicRecover{}),
		fails("requeue=false", wire.BasicRecoverAsync{}),
		fails("prefetch_size!=0 (10)", wire.BasicQos{PrefetchSize: 10}),
	},
}

func TestConnectionErrors(t *testing.T) {
	b := startFurnished(t)
	for code, cases := range connectionErrors {
		for _, c := range cases {
			t.Run(c.name(), func(t *testing.T) {
				r := b.For(t).Raw()
				c.check(t, code, wire.ChannelClose(*provoke[*wire.ConnectionClose](r, c)))
				r.Send(0, wire.ConnectionCloseOk{})
				r.ExpectEOF()
			})
		}
	}
	holds(t, b.Channel(), "q")
}

func TestReplyTextAlwaysFits(t *testing.T) {
	r := start(t).Raw()
	r.Send(1, wire.QueuePurge{Queue: strings.Repeat("é", 127)})
	got := bt.Next[*wire.ChannelClose](r, 1)
	bt.Equal(t, "text", got.ReplyText, "NOT_FOUND - no queue '"+strings.Repeat("é", 116))
	bt.Equal(t, "cause", got.Cause, wire.QueuePurgeID)
}
