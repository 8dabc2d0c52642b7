package warren_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// everyProtocol is a broker that listens for AMQP, STOMP and HTTP.
type everyProtocol struct {
	*bt.Broker
	t *testing.T
}

func startEveryProtocol(t *testing.T, config warren.Config) everyProtocol {
	t.Parallel()
	config.STOMP, config.HTTP = "127.0.0.1:0", "127.0.0.1:0"
	return everyProtocol{bt.Start(t, config), t}
}

// stomp sends frames on a new connection, which stays open, and returns the first answer.
func (b everyProtocol) stomp(frames string) string {
	b.t.Helper()
	conn, err := net.Dial("tcp", b.Addr("stomp"))
	bt.Check(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	bt.Check(b.t, conn.SetDeadline(time.Now().Add(bt.Patience)))
	_, err = io.WriteString(conn, frames)
	bt.Check(b.t, err)
	answer, err := bufio.NewReader(conn).ReadString(0)
	if bt.Check(b.t, err); strings.HasPrefix(answer, "ERROR") {
		bt.Check(b.t, conn.Close())
	}
	return answer
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// http makes a request as guest, unless the headers, which are names and values, say otherwise.
func (b everyProtocol) http(call, body string, status int, headers ...string) (string, http.Header) {
	b.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(b.t.Context(), method, "http://"+b.Addr("http")+path, strings.NewReader(body))
	bt.Check(b.t, err)
	req.Close = true
	for pair := range slices.Chunk(append([]string{"Authorization", basic("guest", "guest")}, headers...), 2) {
		req.Header.Set(pair[0], pair[1])
	}
	res, err := http.DefaultClient.Do(req)
	bt.Check(b.t, err)
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	if bt.Check(b.t, err); res.StatusCode != status {
		b.t.Fatalf("%s: got %d %s, want %d", call, res.StatusCode, answer, status)
	}
	return string(answer), res.Header
}

func TestRefusalsLogNoSecretAndNoControlCharacter(t *testing.T) {
	const secret, odd = "hunter2", "%d\x1b[2J\nlevel=FORGED"
	var log sharedLog
	b := startEveryProtocol(t, warren.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})

	for _, login := range []bt.Login{
		bt.Plain("guest", secret), bt.Plain(odd, ""), {Mechanism: odd, Response: secret},
		{Mechanism: "PLAIN", Response: "guest:" + secret}, {Mechanism: "PLAIN", Response: "guest\x00" + secret},
		{Mechanism: "AMQPLAIN", Response: "\x08PASSWORDS\x00\x00\x00\xff" + secret},
	} {
		r := b.DialRaw()
		r.Greet()
		r.Send(0, login.StartOk())
		r.ExpectClose(403, "")
	}
	_, err := b.Channel().QueueDeclarePassive("%d\x1b[2J", false, false, false, false, nil)
	bt.Refused(t, err, 404, "no queue '%d\x1b[2J'")

	for _, frames := range []string{
		"CONNECT\nlogin:guest\npasscode:" + secret + "\n\n\x00",
		"CONNECT\nlogin:guest\npasscode=" + secret + "\n\n\x00",
		"CONNECT passcode:" + secret + "\n\n\x00",
		"CONNECT\nhost:%d\x1b[2J\n\n\x00",
	} {
		if answer := b.stomp(frames); !strings.HasPrefix(answer, "ERROR") || strings.Contains(answer, "%!") {
			t.Errorf("%q got %q", frames, answer)
		}
	}

	for _, path := range []string{"/api/whoami", "/v1/queues/q"} {
		b.http("GET "+path, "", 401, "Authorization", basic("guest", secret))
		b.http("GET "+path, "", 401, "Authorization", "Bearer "+secret)
	}
	b.http("GET /v1/queues/q/events?token="+secret, "", 401)
	b.http("PUT /api/users/u", `{"tags": "", "password_hash": "`+secret+`"}`, 400)
	b.http("POST /api/warren/import?partial=true", `{"users": [{"name": "%d\u001b", "password_hash": "`+secret+`"}]}`, 200)
	if answer, _ := b.http("GET /v1/queues/%25d", "", 404); !strings.Contains(answer, "'%d'") {
		t.Errorf("the name was changed: %s", answer)
	}

	bt.Check(t, b.Close())
	bt.Equal(t, "refused AMQP logins in the log", log.count("login refused"), 6)
	bt.Equal(t, "STOMP connections in the log", log.count("STOMP connection"), 4)
	for line := range strings.SplitSeq(log.text.String(), "\n") {
		if strings.Contains(line, secret) || strings.Contains(line, "%!") || strings.ContainsFunc(line, unicode.IsControl) || strings.HasPrefix(line, "level=FORGED") {
			t.Errorf("the log has %q", line)
		}
	}
}

func TestListsThatMixProtocolsAreJSON(t *testing.T) {
	b := startEveryProtocol(t, warren.Config{})
	ch := b.Channel()
	ch.Queue("q", nil)
	ch.Subscribe("q", "", nil)
	b.stomp("CONNECT\naccept-version:1.2\n\n\x00SUBSCRIBE\nid:\xff\"\ndestination:/queue/q\n\n\x00")
	bt.Eventually(t, "both consume", func() bool { return ch.Inspect("q").Consumers == 2 })

	for _, list := range []string{"connections", "connections?sort=client_properties.product", "channels", "consumers"} {
		answer, _ := b.http("GET /api/"+list, "", 200)
		var rows []struct{ Protocol string }
		bt.Check(t, json.Unmarshal([]byte(answer), &rows))
		if len(rows) != 2 || strings.HasPrefix(list, "connections") && rows[0] == rows[1] || strings.Contains(answer, "\xff") {
			t.Errorf("%s: %s", list, answer)
		}
	}
}

func TestAHugeHistoryRangeCostsNothing(t *testing.T) {
	b := startEveryProtocol(t, warren.Config{})
	b.Channel().Queue("q", nil)
	for _, path := range []string{"overview", "queues", "queues/%2F/q"} {
		const query = "?lengths_age=9000000000&lengths_incr=1&msg_rates_age=9000000000&msg_rates_incr=1"
		if answer, _ := b.http("GET /api/"+path+query, "", 200); len(answer) > 16<<10 {
			t.Errorf("%s has %d bytes", path, len(answer))
		}
	}
}

func TestAllowingEveryOriginSendsNoWildcard(t *testing.T) {
	const page = "https://any.example"
	b := startEveryProtocol(t, warren.Config{AllowOrigin: []string{"*"}})
	for _, path := range []string{"/api/whoami", "/v1/queues/q"} {
		_, h := b.http("OPTIONS "+path, "", 204, "Origin", page)
		bt.Equal(t, "origin and credentials", []string{h.Get("Access-Control-Allow-Origin"), h.Get("Access-Control-Allow-Credentials")}, []string{page, ""})
	}
}

func TestLowDiskHoldsBackTheManagementAPIsPublishes(t *testing.T) {
	b := startEveryProtocol(t, warren.Config{MinFreeDisk: new(warren.Size(1 << 60))})
	ch := b.Channel()
	ch.Queue("q", nil)
	b.http("POST /api/exchanges/%2F/amq.default/publish", `{"routing_key": "q", "properties": {"delivery_mode": 2}, "payload": "", "payload_encoding": "string"}`, 503)
	bt.Equal(t, "ready", ch.Inspect("q").Messages, 0)
}
