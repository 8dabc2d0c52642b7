package stomp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/stomp"
)

// web opens a WebSocket with these HTTP headers, each NAME=VALUE.
func (b broker) web(protocol string, headers ...string) *client {
	host, header := b.Addr(protocol), http.Header{}
	for _, h := range headers {
		if name, value, _ := strings.Cut(h, "="); name == "Host" {
			host = value
		} else {
			header.Add(name, value)
		}
	}
	conn, err := stomp.WebSocket.Client(b.t.Context(), b.socket(protocol), "ws://"+host+"/ws", header)
	bt.Check(b.t, err)
	return newClient(b.t, conn)
}

func TestWebSocketMessages(t *testing.T) {
	b := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), bt.Patience)
	defer cancel()
	for _, offer := range [][]string{nil, {"other", "v10.stomp"}} {
		ws, response, err := websocket.Dial(ctx, "ws://"+b.Addr("http")+"/ws", &websocket.DialOptions{Subprotocols: offer, CompressionMode: websocket.CompressionContextTakeover}) //nolint:bodyclose // the library closes it
		bt.Check(t, err)
		ws.SetReadLimit(-1)
		bt.Equal(t, "subprotocol", ws.Subprotocol() == "v10.stomp", offer != nil)
		bt.Equal(t, "extensions", response.Header.Get("Sec-WebSocket-Extensions"), "")
		long := strings.Repeat("€", 50_000)
		input := text("CONNECT", "") + text("SUBSCRIBE", "", "destination:/topic/t") +
			text("SEND", "é", "destination:/topic/t") + text("SEND", "\xff", "destination:/topic/t") + text("SEND", long, "destination:/topic/t")
		bt.Check(t, ws.Write(ctx, websocket.MessageText, []byte(input[:3])))
		bt.Check(t, ws.Write(ctx, websocket.MessageBinary, []byte(input[3:])))
		expect := func(kind websocket.MessageType, start, end string) {
			t.Helper()
			got, data, err := ws.Read(ctx)
			if s := string(data); err != nil || got != kind || !strings.HasPrefix(s, start) || !strings.HasSuffix(s, end+"\x00\n") || strings.Count(s, "\x00") != 1 {
				t.Fatalf("got %v %.200q, %v; want one whole %s as %v", got, data, err, start, kind)
			}
		}
		expect(websocket.MessageText, "CONNECTED", "")
		expect(websocket.MessageText, "MESSAGE", "é")
		expect(websocket.MessageBinary, "MESSAGE", "\xff")
		expect(websocket.MessageText, "MESSAGE", long)
		bt.Check(t, ws.Write(ctx, websocket.MessageText, []byte(text("WHAT", ""))))
		expect(websocket.MessageText, "ERROR", "")
		_, _, err = ws.Read(ctx)
		bt.Equal(t, "close status", websocket.CloseStatus(err), websocket.StatusNormalClosure)
	}
}

func TestWebSocketEndsWithAnError(t *testing.T) {
	b := startWith(t, warren.Config{WebSTOMP: "0"})
	c := b.web("web-stomp").login().subscribe("/queue/q")
	_, err := b.Channel().QueueDelete("q", false, false, false)
	bt.Check(t, err)
	c.fails("Server cancelled subscription", "deleted")

	// The limit is on the frame, however many messages carry it.
	c = b.web("http")
	c.write("CONNECT\na:")
	for range 64 {
		c.write(strings.Repeat("x", 1024))
	}
	c.fails("Frame too large", "header block")
}

func TestAnotherSiteCannotLogInAsGuest(t *testing.T) {
	b := startWith(t, warren.Config{AllowOrigin: []string{"https://app.example"}})
	_, err := stomp.WebSocket.Client(t.Context(), b.socket("http"), "ws://localhost/ws", http.Header{"Origin": {"https://other.example"}})
	if err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("another site's page: %v", err)
	}
	bt.Check(t, b.PutUser("u", "guest"))
	bt.Check(t, b.SetPermissions("u", "/", warren.Permissions{}))
	for _, headers := range [][]string{{"Origin=https://app.example"}, {"Host=rebound.example", "Origin=http://rebound.example"}, {"X-Forwarded-For=127.0.0.1"}} {
		for _, login := range []string{"a:b", "login:guest\npasscode:guest"} {
			c := b.web("http", headers...)
			c.write(text("CONNECT", "", login))
			c.fails("Bad CONNECT", "--default-user")
		}
		b.web("http", headers...).login("login:u", "passcode:guest").disconnect()
	}
	b.web("http", "Origin=http://localhost:3000").login().disconnect()
}
