//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

// shellUser runs commands against an embedded broker that has the queue "q".
type shellUser struct {
	*brokertest.Channel
	t      *testing.T
	broker *brokertest.Broker
	dir    string
}

func newShellUser(t *testing.T) *shellUser {
	t.Parallel()
	broker := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0"})
	u := &shellUser{broker.Channel(), t, broker, t.TempDir()}
	u.Queue("q", nil)
	return u
}

func (u *shellUser) command(args ...string) *exec.Cmd {
	cmd := warrenCommand(u.t, args...)
	cmd.Dir, cmd.Env = u.dir, append(cmd.Env, "PATH="+os.Getenv("PATH"), "WARREN_URL=http://"+u.broker.Addr("http"))
	return cmd
}

// run returns the output of a command that must succeed.
func (u *shellUser) run(input string, args ...string) string {
	u.t.Helper()
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), u.t.Output()
	output, err := cmd.Output()
	brokertest.Check(u.t, err)
	return string(output)
}

func (u *shellUser) fill(queue string, bodies ...string) {
	u.Send("", queue, bodies...)
	u.Sync()
}

func TestSendCarriesProperties(t *testing.T) {
	u := newShellUser(t)
	u.Bind("q", "amq.topic", "a.*", nil)
	id := u.run("", "send", "-x", "amq.topic", "a.b", "\xff body", "--id", "m 1&", "-H", "Size=1,2=3", "--content-type", "text/x",
		"--priority", "3", "--ttl", "1h", "--reply-to", "back", "--correlation-id", "7", "--no-persistent")
	d := u.Take("q")
	brokertest.Equal(t, "message",
		[]string{id, string(d.Body), d.MessageId, d.RoutingKey, d.ContentType, d.Expiration, d.ReplyTo, d.CorrelationId, fmt.Sprint(d.Priority, d.Headers)},
		[]string{"m 1&\n", "\xff body", "m 1&", "a.b", "text/x", "3600000", "back", "7", "3 map[Size:1,2=3]"})
	if d.DeliveryMode == amqp091.Persistent {
		t.Error("the message is persistent")
	}
}

func TestSendAndReceiveKeepBytes(t *testing.T) {
	u := newShellUser(t)
	const body = "\xef\xbb\xbf\x00\xff\r\n\n"
	brokertest.Check(t, os.WriteFile(filepath.Join(u.dir, "in"), []byte(body), 0o600))
	for _, queue := range []string{"a/b %2F?#é", ".."} {
		u.Queue(queue, nil)
		u.run("", "send", queue, "--file", "in")
		u.run(body, "send", queue, "--file", "-")
		u.run("not read", "send", queue, "")
		brokertest.Equal(t, "output", u.run("", "receive", queue, "--raw", "-n", "3"), body+body)
		brokertest.Equal(t, "left", len(u.Drain(queue)), 0)
	}
}

func TestLinesKeepOrderAndCanBeSentAgain(t *testing.T) {
	u := newShellUser(t)
	var input strings.Builder
	for i := range 2100 {
		if fmt.Fprintln(&input, "line", i); i == 1500 {
			fmt.Fprintln(&input, strings.Repeat("long", 100_000))
		}
	}
	ids := u.run(input.String(), "send", "q", "--idempotency-key", "k")
	brokertest.Equal(t, "ids", strings.Count(ids, "\n"), 2101)
	brokertest.Equal(t, "ids the second time", u.run(input.String(), "send", "q", "--idempotency-key", "k"), ids)
	brokertest.Equal(t, "peeked", strings.Count(u.run("", "peek", "q", "--json", "-n", "250"), "\n"), 250)
	brokertest.Equal(t, "output", u.run("", "receive", "q", "--wait", "0s"), input.String())
}

func TestClosedPipeLosesNothing(t *testing.T) {
	u := newShellUser(t)
	u.fill("q", "a", "b")
	reader, writer, err := os.Pipe()
	brokertest.Check(t, err)
	defer func() { _ = writer.Close() }()
	brokertest.Check(t, reader.Close())
	cmd := u.command("receive", "q")
	cmd.Stdout = writer
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("receive ended with %v", err)
	}
	brokertest.Equal(t, "ready", u.Inspect("q").Messages, 2)
}

func TestExecKeepsTheMessageOutOfTheCommand(t *testing.T) {
	u := newShellUser(t)
	const text = `$(echo ran); "'`
	u.SendMessage("", "q", amqp091.Publishing{MessageId: text, Type: "a\x00b", Body: []byte(text)})
	got := u.run("", "receive", "q", "-n", "1", "--exec", `cat; printf '|%s|%s' "$WARREN_MESSAGE_ID" "$WARREN_MESSAGE_ATTEMPT"`)
	brokertest.Equal(t, "output", got, text+"|"+text+"|1")
	brokertest.Equal(t, "peeked", u.run("", "peek", "q"), "")

	u.fill("q", "a", "b")
	expectOutput(t, u.command("receive", "q", "--exec", "./missing"), 127, "could not be run")
	brokertest.Equal(t, "ready", u.Inspect("q").Messages, 2)
}

func TestSignalLetsTheCommandFinish(t *testing.T) {
	u := newShellUser(t)
	u.fill("q", "a")
	cmd := u.command("receive", "q", "--exec", "echo started; until [ -e done ]; do sleep 0.01; done")
	stdout, err := cmd.StdoutPipe()
	brokertest.Check(t, err)
	brokertest.Check(t, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	brokertest.Check(t, err)
	brokertest.Check(t, cmd.Process.Signal(syscall.SIGTERM))
	brokertest.Check(t, os.WriteFile(filepath.Join(u.dir, "done"), nil, 0o600))
	brokertest.Check(t, cmd.Wait())
	brokertest.Equal(t, "peeked", u.run("", "peek", "q"), "")
}

func TestPeekShowsControlCharactersAsText(t *testing.T) {
	u := newShellUser(t)
	u.SendMessage("", "q", amqp091.Publishing{MessageId: "\t\u202e", Body: []byte("\x1b[2J\né\x9b")})
	u.Sync()
	brokertest.Equal(t, "table", u.run("", "peek", "q"), `STATE  ID        KEY  BYTES  BODY
ready  \t\u202e  q    8      \x1b[2J\né\x9b
`)
	brokertest.Equal(t, "left", len(u.Drain("q")), 1)
}

func TestRedriveReturnsDeadLetters(t *testing.T) {
	u := newShellUser(t)
	u.Queue("work", amqp091.Table{"x-delivery-limit": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
	u.fill("work", "a", "b", "c")
	expectOutput(t, u.command("receive", "work", "-n", "3", "--exec", "false"), 1, "failed in 3 of 3 runs")
	brokertest.Eventually(t, "dead letters", func() bool { return u.Inspect("q").Messages == 3 })
	brokertest.Equal(t, "output", u.run("", "redrive", "q", "-n", "1")+u.run("", "redrive", "q"), "moved 1\nmoved 2\n")
	brokertest.Equal(t, "work", u.run("", "receive", "work", "-n", "3"), "a\nb\nc\n")
}

func TestStreamIsReadInAGroup(t *testing.T) {
	u := newShellUser(t)
	u.Queue("s", amqp091.Table{"x-queue-type": "stream"})
	u.run("a\nb\n", "send", "s")
	expectOutput(t, u.command("receive", "s", "--offset", "first"), 1, "give --group")
	expectOutput(t, u.command("receive", "s", "--wait", "0s"), 1, "give --group")
	for _, want := range []string{"a\n", "b\n"} {
		brokertest.Equal(t, "output", u.run("", "receive", "s", "--group", "g", "--offset", "first", "-n", "1"), want)
	}
}

func TestTokenVHostAndCA(t *testing.T) {
	u := newShellUser(t)
	brokertest.Check(t, u.broker.PutVHost("v"))
	brokertest.Check(t, u.broker.SetPermissions("guest", "v", warren.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	other := u.broker.DialAs("guest", "guest", "v").Channel()
	other.Queue("q", nil)
	resp, err := http.Post("http://guest:guest@"+u.broker.Addr("http")+"/v1/tokens?vhost=v", "", strings.NewReader(`{"publish": ["q"]}`))
	brokertest.Check(t, err)
	answer, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	token := string(bytes.Split(answer, []byte(`"`))[3])
	u.run("", "send", "q", "a", "--token", token, "--vhost", "v")
	brokertest.Equal(t, "ready", other.Inspect("q").Messages, 1)
	expectOutput(t, u.command("peek", "q", "--token", token, "--vhost", "v"), 1, "403")

	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: u.broker.Addr("http")})
	}})
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	brokertest.Check(t, os.WriteFile(filepath.Join(u.dir, "ca.pem"), ca, 0o600))
	expectOutput(t, u.command("peek", "q", "--url", front.URL), 1, "--ca")
	u.run("", "peek", "q", "--url", front.URL, "--ca", "ca.pem")
}

func TestShellErrorsNameTheCause(t *testing.T) {
	u := newShellUser(t)
	for want, args := range map[string][]string{
		"no queue 'nope'":      {"send", "nope", "a"},
		"no queue is bound":    {"send", "-x", "amq.topic", "k", "a"},
		"password in --url":    {"peek", "q", "--url", "http://guest:wrong@" + u.broker.Addr("http")},
		"broker's HTTP":        {"peek", "q", "--url", u.broker.AMQPURL()},
		"`warren serve`":       {"peek", "q", "--url", "http://" + u.broker.Addr("amqp")},
		"either a message":     {"send", "q", "a", "--file", "x"},
		"--id names one":       {"send", "q", "--id", "1"},
		"is not NAME=VALUE":    {"send", "q", "a", "-H", "a: b"},
		"would ack every":      {"receive", "q", "--exec", ""},
		"queue's name is empt": {"send", "", "a"},
	} {
		expectOutput(t, u.command(args...), 1, want)
	}
}

func TestOnlyConnectionFlagsHaveVariables(t *testing.T) {
	variables := make(map[string][]string)
	for _, command := range newParser(new(cli)).Model.Children {
		for _, flag := range command.Flags {
			variables[command.Name] = append(variables[command.Name], flag.Envs...)
		}
	}
	want := []string{"WARREN_URL", "WARREN_TOKEN", "WARREN_VHOST", "WARREN_CA", "WARREN_RETRY_FOR"}
	for _, command := range []string{"send", "receive", "peek", "redrive"} {
		brokertest.Equal(t, command, variables[command], want)
	}
	for _, name := range variables["serve"] {
		if slices.Contains(want, name) {
			t.Errorf("serve has %s too", name)
		}
	}
}
