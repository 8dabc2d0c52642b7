package amqp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

func TestIdentity(t *testing.T) {
	c := start(t).Dial()
	bt.Equal(t, "version", []int{c.Major, c.Minor}, []int{0, 9})
	bt.Equal(t, "locales", c.Locales, []string{"en_US"})
	bt.Equal(t, "product", c.Properties["product"], "RabbitMQ")
	bt.Equal(t, "version", c.Properties["version"], "4.2.5")
	for _, name := range []string{"platform", "information", "cluster_name", "copyright"} {
		if text, _ := c.Properties[name].(string); !strings.Contains(text, "warren") {
			t.Errorf("%s is %q, which does not name warren", name, text)
		}
	}
	capabilities, _ := c.Properties["capabilities"].(amqp091.Table)
	bt.Equal(t, "capabilities", capabilities, amqp091.Table{
		"publisher_confirms": true, "exchange_exchange_bindings": true, "basic.nack": true,
		"consumer_cancel_notify": true, "connection.blocked": true, "consumer_priorities": true,
		"authentication_failure_close": true, "per_consumer_qos": true, "direct_reply_to": true,
	})
}

func TestOffers(t *testing.T) {
	for name, c := range map[string]struct {
		config warren.Config
		want   wire.ConnectionTune
	}{
		"default":    {warren.Config{}, wire.ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60}},
		"configured": {warren.Config{MaxChannels: 7, Heartbeat: 5 * time.Second}, wire.ConnectionTune{ChannelMax: 7, FrameMax: 131072, Heartbeat: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			greeting, tune := startWith(t, c.config).DialRaw().Handshake(bt.Login{})
			bt.Equal(t, "mechanisms", greeting.Mechanisms, "PLAIN AMQPLAIN ANONYMOUS")
			bt.Equal(t, "tune", *tune, c.want)
		})
	}
}

func amqplain(fields message.Table) bt.Login {
	return bt.Login{Mechanism: "AMQPLAIN", Response: string(fields)}
}

func TestLogins(t *testing.T) {
	b := start(t)
	guest := message.String("guest")
	for name, login := range map[string]bt.Login{
		"PLAIN":                     bt.Plain("guest", "guest"),
		"PLAIN with authorisation":  {Mechanism: "PLAIN", Response: "guest\x00guest\x00guest"},
		"AMQPLAIN":                  amqplain(table("LOGIN", guest).Append("PASSWORD", guest)),
		"AMQPLAIN in another order": amqplain(table("PASSWORD", guest).Append("x", message.Void()).Append("LOGIN", guest)),
		"ANONYMOUS":                 {Mechanism: "ANONYMOUS"},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).DialRaw()
			r.Handshake(login)
			r.OpenChannel(1)
		})
	}
}

func loginRefused(t *testing.T, r *bt.Raw, login bt.Login, text string) string {
	t.Helper()
	r.Greet()
	r.Send(0, login.StartOk())
	return r.ExpectClose(403, text).ReplyText
}

func TestBadLogins(t *testing.T) {
	b := start(t)
	bt.Check(t, b.PutUser("passwordless", ""))
	guest := message.String("guest")
	for name, login := range map[string]bt.Login{
		"wrong password":             bt.Plain("guest", "wrong"),
		"password with more behind":  bt.Plain("guest", "guest\x00more"),
		"empty password":             bt.Plain("guest", ""),
		"unknown user":               bt.Plain("nobody", "guest"),
		"user without a password":    bt.Plain("passwordless", ""),
		"PLAIN without NULs":         {Mechanism: "PLAIN", Response: "guest"},
		"PLAIN empty":                {Mechanism: "PLAIN"},
		"AMQPLAIN empty":             amqplain(nil),
		"AMQPLAIN without password":  amqplain(table("LOGIN", guest)),
		"AMQPLAIN with a number":     amqplain(table("LOGIN", guest).Append("PASSWORD", message.Int32(1))),
		"AMQPLAIN with a false size": amqplain(message.Table("\x05LOGINS\xff\xff\xff\xffguest")),
		"EXTERNAL without TLS":       {Mechanism: "EXTERNAL", Response: "guest"},
		"unknown mechanism":          {Mechanism: "CRAM-MD5"},
	} {
		t.Run(name, func(t *testing.T) {
			loginRefused(t, b.For(t).DialRaw(), login, "ACCESS_REFUSED - Login was refused using authentication mechanism "+login.Mechanism+".")
		})
	}
	bt.Equal(t, "the refusal of an unknown user, beside that of a wrong password",
		loginRefused(t, b.DialRaw(), bt.Plain("nobody", "x"), ""), loginRefused(t, b.DialRaw(), bt.Plain("guest", "x"), ""))
}

func TestDefaultUserReplacesGuest(t *testing.T) {
	b := startWith(t, warren.Config{DefaultUser: "admin", DefaultPass: quickPassword})
	b.Channel().Queue("q", nil)
	loginRefused(t, b.DialRaw(), bt.Plain("guest", "guest"), "ACCESS_REFUSED")
	loginRefused(t, b.DialRaw(), bt.Login{Mechanism: "ANONYMOUS"}, "ACCESS_REFUSED")
}

func TestVHostRefusals(t *testing.T) {
	b := start(t)
	bt.Check(t, b.PutVHost("private"))
	for vhost, text := range map[string]string{
		"missing": "NOT_ALLOWED - vhost missing not found",
		"private": "NOT_ALLOWED - access to vhost 'private' refused for user 'guest'",
	} {
		r := b.DialRaw()
		r.SendBytes(bt.Login{VHost: vhost}.Bytes())
		bt.Next[*wire.ConnectionStart](r, 0)
		bt.Next[*wire.ConnectionTune](r, 0)
		bt.Equal(t, "cause", r.ExpectClose(530, text).Cause, wire.ConnectionOpenID)
	}
}

func TestPipelinedHandshake(t *testing.T) {
	all := append(bt.Login{}.Bytes(), bt.Frames(1, wire.ChannelOpen{}, wire.QueueDeclare{Queue: "q"})...)
	for name, piece := range map[string]int{"in one write": len(all), "byte by byte": 1} {
		t.Run(name, func(t *testing.T) {
			r := start(t).DialRaw()
			for at := 0; at < len(all); at += piece {
				r.SendBytes(all[at : at+piece])
			}
			bt.Next[*wire.ConnectionStart](r, 0)
			bt.Next[*wire.ConnectionTune](r, 0)
			r.Expect(0, wire.ConnectionOpenOk{})
			r.Expect(1, wire.ChannelOpenOk{})
			r.Expect(1, wire.QueueDeclareOk{Queue: "q"})
		})
	}
}

func TestWrongProtocolHeader(t *testing.T) {
	b := start(t)
	for name, first := range map[string]string{
		"AMQP 1.0":          "AMQP\x00\x01\x00\x00",
		"AMQP 0-8":          "AMQP\x01\x01\x08\x00",
		"HTTP":              "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"shorter than ours": "\n",
		"a lot":             strings.Repeat("x", 1<<20),
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).DialRaw()
			r.SendBytes([]byte(first))
			answer, err := io.ReadAll(r)
			bt.Check(t, err)
			bt.Equal(t, "answer", string(answer), wire.ProtocolHeader)
		})
	}
}

func TestBadInputBeforeLogin(t *testing.T) {
	b := start(t)
	deep, broken := bt.Login{}.StartOk(), bt.Login{}.StartOk()
	deep.ClientProperties, broken.ClientProperties = nested(65), message.Table("\x01k?")
	for name, c := range map[string]struct {
		frames []byte
		code   wire.ReplyCode
		text   string
	}{
		"a frame just over 64 KiB, only announced": {wire.AppendFrameStart(nil, wire.FrameMethod, 0, 64<<10), 501, "limit of 65536"},
		"a frame of 2 GiB, only announced":         {wire.AppendFrameStart(nil, wire.FrameMethod, 0, 1<<31-1), 501, "limit of 65536"},
		"properties nested too deeply":             {bt.Frames(0, deep), 502, "64"},
		"malformed properties":                     {bt.Frames(0, broken), 502, "SYNTAX_ERROR"},
		"open in place of a login":                 {bt.Frames(0, wire.ConnectionOpen{VirtualHost: "/"}), 503, "expected 'connection.start-ok'"},
		"a channel":                                {bt.Frames(1, wire.ChannelOpen{}), 505, "expected 'connection.start-ok'"},
		"content":                                  {wire.AppendBody(nil, 0, []byte("x"), 4096), 505, "expected 'connection.start-ok'"},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).DialRaw()
			r.Greet()
			r.SendBytes(c.frames)
			r.ExpectClose(c.code, c.text)
		})
	}
}

func TestCloseDuringHandshake(t *testing.T) {
	r := start(t).DialRaw()
	r.Greet()
	r.Call(0, wire.ConnectionClose{ReplyCode: 200}, wire.ConnectionCloseOk{})
	r.ExpectEOF()
}

func TestFrameMax(t *testing.T) {
	b := start(t)
	for _, size := range []uint32{4095, 131073} {
		r := b.DialRaw()
		r.SendBytes(bt.Login{Tune: wire.ConnectionTuneOk{FrameMax: size}}.Bytes())
		bt.Next[*wire.ConnectionStart](r, 0)
		bt.Next[*wire.ConnectionTune](r, 0)
		r.ExpectClose(530, "frame_max")
	}

	// The client refuses any frame over its limit.
	r := b.DialRaw()
	r.Handshake(bt.Login{Tune: wire.ConnectionTuneOk{FrameMax: 4096}})
	r.OpenChannel(1)
	declare(r, 1, "q")
	for _, size := range []int{4088, 4089, 100_000} {
		body := strings.Repeat("x", size)
		r.Publish(1, toQ, nil, body)
		r.Send(1, wire.BasicGet{Queue: "q", NoAck: true})
		bt.Equal(t, "body", r.Next().Body, body)
	}
	r.SendBytes(wire.AppendFrameStart(nil, wire.FrameBody, 1, 4097))
	r.ExpectClose(501, "FRAME_ERROR")
}

func TestChannelMax(t *testing.T) {
	b := startWith(t, warren.Config{MaxChannels: 3})
	for name, c := range map[string]struct{ asked, want uint16 }{
		"0 is the broker's limit": {0, 3}, "lower": {2, 2}, "higher": {5000, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := b.For(t).DialRaw()
			r.Handshake(bt.Login{Tune: wire.ConnectionTuneOk{ChannelMax: c.asked}})
			// The limit is on how many are open, and not on their numbers.
			for i := range c.want {
				r.OpenChannel(65535 - i)
			}
			r.Call(65535, wire.ChannelClose{}, wire.ChannelCloseOk{})
			r.OpenChannel(1)
			r.Send(2, wire.ChannelOpen{})
			bt.Equal(t, "cause", r.ExpectClose(530, "has reached the negotiated channel_max").Cause, wire.ChannelOpenID)
		})
	}
}
