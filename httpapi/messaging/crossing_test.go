package messaging_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// stompClient speaks just enough STOMP 1.2, without escapes.
type stompClient struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dialSTOMP(t *testing.T, b *brokertest.Broker, passcode string) *stompClient {
	t.Helper()
	conn, err := net.Dial("tcp", b.Addr("stomp"))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	s := &stompClient{t, conn, bufio.NewReader(conn)}
	s.send("CONNECT", "", "accept-version:1.2", "host:/", "login:guest", "passcode:"+passcode)
	return s
}

func (s *stompClient) send(command, body string, headers ...string) {
	s.t.Helper()
	_, err := fmt.Fprintf(s.conn, "%s\n%s\ncontent-length:%d\n\n%s\x00", command, strings.Join(headers, "\n"), len(body), body)
	check(s.t, err)
}

func (s *stompClient) expect(command string) (headers map[string]string, body string) {
	s.t.Helper()
	line := func(end byte) string {
		text, err := s.in.ReadString(end)
		check(s.t, err)
		return text[:len(text)-1]
	}
	got, headers := "", map[string]string{}
	for got == "" {
		got = line('\n')
	}
	for text := line('\n'); text != ""; text = line('\n') {
		name, value, _ := strings.Cut(text, ":")
		headers[name] = value
	}
	size, _ := strconv.Atoi(headers["content-length"])
	data := make([]byte, size)
	_, err := io.ReadFull(s.in, data)
	check(s.t, err)
	if body = string(data) + line(0); got != command {
		s.t.Fatalf("got %s %v %q, want %s", got, headers, body, command)
	}
	return headers, body
}

// letter is what all three protocols can say.
type letter struct {
	Body, ID, ContentType, Encoding, CorrelationID, Type, Priority, TTL, Header string
	Persistent                                                                  bool
}

func TestEveryPairOfProtocols(t *testing.T) {
	b, c := start(t, warren.Config{})
	var binary []byte
	for i := range 512 {
		binary = append(binary, byte(i))
	}
	want := letter{string(binary), "m1", "image/png", "gzip", "c1", "photo", "7", "60000", "grüß", true}
	senders := map[string]func(queue string){
		"http": func(queue string) {
			c.with("Content-Type", "image/png").with("Content-Encoding", "gzip").
				do("POST /queues/"+queue+"/messages?id=m1&correlation_id=c1&type=photo&priority=7&ttl=1m&header.MixedCase=gr%C3%BC%C3%9F", want.Body).expect(201)
		},
		"batch": func(queue string) {
			c.do("POST /publish", `{"messages": [{"queue": "`+queue+`", "id": "m1", "content_type": "image/png", "content_encoding": "gzip", "correlation_id": "c1",
				"type": "photo", "priority": 7, "ttl": "1m", "headers": {"MixedCase": "grüß"}, "body_base64": `+toJSON(binary)+`}]}`).expect(200)
		},
		"amqp": func(queue string) {
			b.Channel().SendMessage("", queue, amqp091.Publishing{
				Body: binary, MessageId: "m1", ContentType: "image/png", ContentEncoding: "gzip", CorrelationId: "c1", Type: "photo",
				Priority: 7, Expiration: "60000", Headers: amqp091.Table{"MixedCase": "grüß"}, DeliveryMode: amqp091.Persistent,
			})
		},
		"stomp": func(queue string) {
			s := dialSTOMP(t, b, "guest")
			s.expect("CONNECTED")
			s.send("SEND", want.Body, "destination:/amq/queue/"+queue, "amqp-message-id:m1", "content-type:image/png", "content-encoding:gzip",
				"correlation-id:c1", "type:photo", "priority:7", "expiration:60000", "MixedCase:grüß", "persistent:true")
		},
	}
	receivers := map[string]func(queue string) letter{
		"http": func(queue string) letter {
			m := c.one(queue, "wait=30s")
			header := parse[map[string]string](t, toJSON(m.Headers))["MixedCase"]
			return letter{string(m.BodyBase64), m.ID, m.ContentType, m.ContentEncoding, m.CorrelationID, m.Type,
				fmt.Sprint(*m.Priority), fmt.Sprint(time.Duration(*m.TTL).Milliseconds()), header, m.Persistent}
		},
		"amqp": func(queue string) letter {
			d := brokertest.Receive(t, b.Channel().Subscribe(queue, "", nil))
			return letter{string(d.Body), d.MessageId, d.ContentType, d.ContentEncoding, d.CorrelationId, d.Type,
				fmt.Sprint(d.Priority), d.Expiration, fmt.Sprint(d.Headers["MixedCase"]), d.DeliveryMode == amqp091.Persistent}
		},
		"stomp": func(queue string) letter {
			s := dialSTOMP(t, b, "guest")
			s.expect("CONNECTED")
			s.send("SUBSCRIBE", "", "id:1", "destination:/amq/queue/"+queue)
			h, body := s.expect("MESSAGE")
			return letter{body, h["amqp-message-id"], h["content-type"], h["content-encoding"], h["correlation-id"], h["type"],
				h["priority"], h["expiration"], h["MixedCase"], h["persistent"] == "true"}
		},
	}
	for from, send := range senders {
		for to, receive := range receivers {
			queue := from + "-to-" + to
			c.declare(queue, "")
			send(queue)
			equal(t, queue, receive(queue), want)
		}
	}
}

func TestTypedHeadersCrossAMQP(t *testing.T) {
	b, c := start(t, warren.Config{})
	ch, when := b.Channel(), time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	c.do("POST /publish", `{"messages": [{"queue": "q", "reply_to": "back", "app_id": "app", "user_id": "guest", "timestamp": "2030-01-02T03:04:05Z",
		"headers": {"big": 9007199254740993, "real": 2.0, "raw": {"$base64": "/w=="}, "deep": {"list": [true, null, "s"]}}}]}`).expect(200)
	d := ch.Drain("q")[0]
	equal(t, "headers", d.Headers, amqp091.Table{
		"big": int64(9007199254740993), "real": 2.0, "raw": []byte{255}, "deep": amqp091.Table{"list": []any{true, nil, "s"}},
	})
	equal(t, "properties", []string{d.ReplyTo, d.AppId, d.UserId, d.Timestamp.UTC().String()}, []string{"back", "app", "guest", when.String()})

	ch.SendMessage("", "q", amqp091.Publishing{
		Body: []byte("<é>"), ReplyTo: "back", CorrelationId: "\xff", Timestamp: time.Unix(1<<40, 0), Expiration: "9223372036854775807",
		Headers: amqp091.Table{"all": []any{int8(-1), float32(0.1), when, "\xff", amqp091.Decimal{Scale: 1, Value: 15}}},
	})
	m := c.one("q", "wait=30s")
	equal(t, "message", []string{*m.Body, m.ReplyTo, m.CorrelationID, toJSON(m.Headers)},
		[]string{"<é>", "back", "\ufffd", `{"all":[-1,0.1,"2030-01-02T03:04:05Z",{"$base64":"/w=="},1.5]}`})
}

func TestATokenIsASTOMPPasscode(t *testing.T) {
	b, c := start(t, warren.Config{})
	c.declare("secret", "")
	token := c.token(`{"publish": ["q"], "consume": [{"exchange": "amq.topic", "key": "news.*"}]}`)
	connect := func() *stompClient {
		s := dialSTOMP(t, b, token)
		s.expect("CONNECTED")
		return s
	}
	for _, frame := range [][2]string{{"SEND", "/queue/secret"}, {"SUBSCRIBE", "/queue/q"}, {"SUBSCRIBE", "/topic/#"}, {"SEND", "/topic/news.today"}} {
		s := connect()
		s.send(frame[0], "", "id:1", "destination:"+frame[1])
		s.expect("ERROR")
	}
	s := connect()
	s.send("SEND", "allowed", "destination:/queue/q")
	s.send("SUBSCRIBE", "", "id:1", "destination:/topic/news.today", "receipt:r")
	s.expect("RECEIPT")
	equal(t, "sent", *c.one("q", "").Body, "allowed")
	c.announce("pushed")
	s.expect("MESSAGE")

	check(t, b.PutUser("guest", "guest"))
	s.expect("ERROR")
	dialSTOMP(t, b, token).expect("ERROR")
}
