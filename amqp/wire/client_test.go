package wire

import (
	"bufio"
	"io"
	"net"
	"reflect"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/core/message"
)

// step is a method that the client must send, and the answer to it.
type step struct{ want, reply Method }

// A round trip cannot notice two swapped fields or a wrong id; an independent client does.
func TestAgreesWithARealClient(t *testing.T) {
	args := message.Table(nil).Append("k", message.Int32(1))
	clientArgs := amqp.Table{"k": int32(1)}
	script := []step{
		{&ConnectionStartOk{nil, "PLAIN", "\x00u\x00p", "en_US"}, &ConnectionTune{100, 8192, 0}},
		{&ConnectionTuneOk{100, 8192, 0}, nil},
		{&ConnectionOpen{"v"}, &ConnectionOpenOk{}},
		{&ChannelOpen{}, &ChannelOpenOk{}},
		{&ConnectionUpdateSecret{"s", "why"}, &ConnectionUpdateSecretOk{}},
		{&ChannelFlow{true}, &ChannelFlowOk{true}},
		{&ExchangeDeclare{Exchange: "e", Type: "topic", Durable: true, Internal: true, Arguments: args}, &ExchangeDeclareOk{}},
		{&ExchangeBind{Destination: "d", Source: "s", RoutingKey: "k", Arguments: args}, &ExchangeBindOk{}},
		{&ExchangeUnbind{Destination: "d", Source: "s", RoutingKey: "k"}, &ExchangeUnbindOk{}},
		{&ExchangeDelete{Exchange: "e", IfUnused: true}, &ExchangeDeleteOk{}},
		{&QueueDeclare{Queue: "q", Durable: true, AutoDelete: true, Arguments: args}, &QueueDeclareOk{"q", 3, 4}},
		{&QueueBind{Queue: "q", Exchange: "e", RoutingKey: "k"}, &QueueBindOk{}},
		{&QueueUnbind{Queue: "q", Exchange: "e", RoutingKey: "k", Arguments: args}, &QueueUnbindOk{}},
		{&QueuePurge{Queue: "q"}, &QueuePurgeOk{5}},
		{&QueueDelete{Queue: "q", IfEmpty: true}, &QueueDeleteOk{6}},
		{&BasicQos{PrefetchCount: 1, Global: true}, &BasicQosOk{}},
		{&BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true}, &BasicConsumeOk{"c"}},
		{&BasicCancel{ConsumerTag: "c"}, &BasicCancelOk{"c"}},
		{&BasicGet{Queue: "q"}, &BasicGetEmpty{}},
		{&BasicPublish{Exchange: "e", RoutingKey: "k", Mandatory: true}, nil},
		{&BasicGet{Queue: "q", NoAck: true}, &BasicGetOk{8, true, "e", "k", 9}},
		{&BasicAck{1, true}, nil},
		{&BasicNack{DeliveryTag: 2, Requeue: true}, nil},
		{&BasicReject{3, true}, nil},
		{&TxSelect{}, &TxSelectOk{}},
		{&TxCommit{}, &TxCommitOk{}},
		{&TxRollback{}, &TxRollbackOk{}},
		{&ConfirmSelect{}, &ConfirmSelectOk{}},
		{&ChannelClose{ReplyCode: ReplySuccess}, &ChannelCloseOk{}},
		{&ConnectionClose{ReplyCode: ReplySuccess, ReplyText: "kthxbai"}, &ConnectionCloseOk{}},
	}
	client, server := net.Pipe()
	done := make(chan error, 1)
	go func() { done <- play(t, server, script) }()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	conn, err := amqp.Open(client, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "u", Password: "p"}}, Vhost: "v", Locale: "en_US"})
	must(err)
	ch, err := conn.Channel()
	must(err)
	must(conn.UpdateSecret("s", "why"))
	must(ch.Flow(true))
	must(ch.ExchangeDeclare("e", "topic", true, false, true, false, clientArgs))
	must(ch.ExchangeBind("d", "k", "s", false, clientArgs))
	must(ch.ExchangeUnbind("d", "k", "s", false, nil))
	must(ch.ExchangeDelete("e", true, false))
	q, err := ch.QueueDeclare("q", true, true, false, false, clientArgs)
	must(err)
	must(ch.QueueBind("q", "k", "e", false, nil))
	must(ch.QueueUnbind("q", "k", "e", clientArgs))
	purged, err := ch.QueuePurge("q", false)
	must(err)
	deleted, err := ch.QueueDelete("q", false, true, false)
	must(err)
	if q.Messages != 3 || q.Consumers != 4 || purged != 5 || deleted != 6 {
		t.Error("counts:", q, purged, deleted)
	}
	must(ch.Qos(1, 0, true))
	_, err = ch.Consume("q", "c", true, false, false, false, nil)
	must(err)
	must(ch.Cancel("c", false))
	_, _, err = ch.Get("q", false)
	must(err)
	must(ch.Publish("e", "k", true, false, amqp.Publishing{Headers: clientArgs, Priority: 4, AppId: "app", Body: []byte("hi")}))
	d, _, err := ch.Get("q", true)
	must(err)
	if d.DeliveryTag != 8 || !d.Redelivered || d.Exchange != "e" || d.RoutingKey != "k" || d.MessageCount != 9 ||
		d.Priority != 4 || d.AppId != "app" || d.ReplyTo != "added" || d.Headers["k"] != int32(1) || string(d.Body) != "hi" {
		t.Errorf("got %+v", d)
	}
	must(ch.Ack(1, true))
	must(ch.Nack(2, false, true))
	must(ch.Reject(3, true))
	must(ch.Tx())
	must(ch.TxCommit())
	must(ch.TxRollback())
	must(ch.Confirm(false))
	must(ch.Close())
	must(conn.Close())
	must(<-done)
}

// play is the server's side of a script. It answers a get with the last content published.
func play(t *testing.T, conn net.Conn, script []step) error {
	defer func() { _ = conn.Close() }()
	if _, err := io.ReadFull(conn, make([]byte, len(ProtocolHeader))); err != nil {
		return err
	}
	if _, err := conn.Write(ConnectionStart{0, 9, nil, "PLAIN", "en_US"}.Append(nil, 0)); err != nil {
		return err
	}
	frames := bufio.NewScanner(conn)
	frames.Split(func(data []byte, _ bool) (int, []byte, error) {
		if _, n, err := ParseFrame(data, 8192); n == 0 {
			return 0, nil, err
		}
		return int(FrameSize(data)), data, nil
	})
	var content []byte
	for len(script) > 0 && frames.Scan() {
		f, _, _ := ParseFrame(frames.Bytes(), 8192)
		switch f.Type {
		case FrameHeader:
			size, props, _ := ParseHeader(f.Payload)
			content = AppendHeader(nil, f.Channel, props.WithText(message.ReplyTo, "added"), int(size))
			continue
		case FrameBody:
			content = f.Append(content)
			continue
		}
		id, args, _ := f.Method()
		got, err := DecodeMethod(id, args)
		if err != nil {
			return err
		}
		if login, ok := got.(*ConnectionStartOk); ok {
			login.ClientProperties = nil
		}
		next := script[0]
		if script = script[1:]; !reflect.DeepEqual(got, next.want) {
			t.Errorf("client sent %#v, want %#v", got, next.want)
		}
		if next.reply == nil {
			continue
		}
		out := next.reply.Append(nil, f.Channel)
		if next.reply.ID() == BasicGetOkID {
			out = append(out, content...)
		}
		if _, err := conn.Write(out); err != nil {
			return err
		}
	}
	return frames.Err()
}
