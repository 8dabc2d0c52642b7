package stomp_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/core"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp/wire"
)

func TestNegotiation(t *testing.T) {
	b := start(t)
	for opening, want := range map[string]string{
		text("CONNECT", ""): "version:1.0",
		text("STOMP", "", "accept-version:1.0, 1.1,2.0"):               "version:1.1",
		"\r\nCONNECT\r\naccept-version:1.2,1.1\r\n\r\n\x00":            "version:1.2",
		text("CONNECT", "", "heart-beat:1,5000"):                       "heart-beat:5000,1000",
		text("CONNECT", "", "login:guest", "passcode:guest", "host:/"): "heart-beat:0,0",
	} {
		c := b.dial()
		c.write(opening)
		c.expect(wire.Connected, want)
	}
}

func TestRefusedOpenings(t *testing.T) {
	b := start(t)
	for _, c := range [][3]string{
		{text("CONNECT", "", "accept-version:2.0"), "Version mismatch", "1.2"},
		{text("CONNECT", "", "login:guest", "passcode:no"), "Bad CONNECT", "wrong user name or password"},
		{text("CONNECT", "", "host:elsewhere"), "Bad CONNECT", "vhost elsewhere not found"},
		{text("CONNECT", "", "heart-beat:soon"), "Invalid header", "heart-beat"},
		{text("SEND", "", "destination:q"), "Bad command", "first frame must be CONNECT"},
		{"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n" + text("CONNECT", ""), "Bad command", "this port speaks STOMP"},
		{"CONNECT\na:" + strings.Repeat("x", 70_000), "Frame too large", "--max-stomp-header-size"},
		{"CONNECT\n" + strings.Repeat("a:b\n", 3000), "Frame too large", "too many headers"},
		{"CONNECT\n\n" + strings.Repeat("x", 70_000), "Frame too large", "--max-login-frame-size"},
	} {
		client := b.dial()
		client.write(c[0])
		client.fails(c[1], c[2])
	}
}

func TestHostSelectsTheVHost(t *testing.T) {
	b := start(t)
	machine, err := os.Hostname()
	bt.Check(t, err)
	for _, host := range []string{"", "/", "localhost", "127.0.0.1", "[::1]:61613", machine} {
		b.connect("host:"+host).send("/queue/q", "x")
	}
	bt.Check(t, b.PutVHost("localhost"))
	bt.Check(t, b.SetPermissions("guest", "localhost", warren.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	b.connect("host:localhost").send("/queue/q", "x")
	bt.Equal(t, "in the default vhost", b.Channel().Inspect("q").Messages, 6)
}

func TestTimeLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		p.dial().fails("Bad CONNECT", "--login-timeout")

		c := p.connect("heart-beat:1000,1000")
		for range 20 {
			beat := make([]byte, 8)
			bt.Check(t, c.SetReadDeadline(time.Now().Add(time.Second)))
			n, err := c.Read(beat)
			bt.Check(t, err)
			bt.Equal(t, "heart-beat", string(beat[:n]), "\n")
			c.write("\n")
		}
		c.fails("Missed heart-beats", "nothing has come")

		c = p.connect()
		time.Sleep(time.Hour)
		c.idle()
	})
}

func TestShutdownSaysWhy(t *testing.T) {
	b := start(t)
	c, closed := b.connect(), make(chan error)
	go func() { closed <- b.Close() }()
	c.fails("connection_forced", "shutdown")
	bt.Check(t, <-closed)
}

func TestPermissionsAreThoseOfAMQP(t *testing.T) {
	b := start(t)
	b.Channel().Queue("theirs", nil)
	bt.Check(t, b.PutUser("u", "guest"))
	bt.Check(t, b.SetPermissions("u", "/", warren.Permissions{Configure: "^mine|^stomp-", Write: "^stomp-", Read: "^mine|^stomp-"}))
	for request, cause := range map[string]string{
		text("SUBSCRIBE", "", "id:1", "destination:/queue/new"):    "configure access to queue 'new'",
		text("SUBSCRIBE", "", "id:1", "destination:/queue/theirs"): "read access to queue 'theirs'",
		text("SUBSCRIBE", "", "id:1", "destination:/topic/x"):      "read access to exchange 'amq.topic'",
		text("SEND", "", "destination:/queue/theirs"):              "write access to exchange 'amq.default'",
	} {
		c := b.connect("login:u", "passcode:guest")
		c.write(request)
		c.fails("access_refused", cause)
	}
	c := b.connect("login:u", "passcode:guest").subscribe("/queue/mine")
	bt.Check(t, b.SetPermissions("u", "/", warren.Permissions{}))
	c.fails("access_refused", "read access")
}

func TestTokenAsPasscode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPiped(t, core.Options{})
		id, err := p.Login(core.Credentials{User: "guest", Password: "guest", From: loopback})
		bt.Check(t, err)
		maker, err := p.Connect(id, "/")
		bt.Check(t, err)
		targets := []core.Target{{Exchange: "amq.topic", Key: "room.*"}, {Queue: "jobs"}}
		token, _, err := maker.MakeToken(core.TokenSpec{Publish: targets, Consume: targets, TTL: 10 * time.Second})
		bt.Check(t, err)
		worker := p.connect().subscribe("/queue/jobs")

		page, sender := p.connect("passcode:"+token).subscribe("/topic/room.1"), p.connect("login:any", "passcode:"+token)
		sender.send("/topic/room.1", "hello")
		page.gets("hello")
		sender.send("/queue/jobs", "job", "reply-to:/temp-queue/t")
		worker.send(worker.gets("job").Headers["reply-to"], "done")
		sender.gets("done")
		sender.write(text("SUBSCRIBE", "", "id:1", "destination:/topic/#"))
		sender.fails("access_refused", "the token does not allow")
		page.fails("access_refused", "expired")
	})
}
