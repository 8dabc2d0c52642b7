package warren_test

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

var keepFormat = flag.String("keep-format", "", "write a data directory to testdata/formats/NAME.zip, for later versions to open")

// A sample is one kind of stored state. A kept directory lists the samples that it has.
type sample struct {
	name         string
	write, check func(*testing.T, *bt.Broker)
}

const (
	century     = int64(100 * 365 * 24 * 3600 * 1000)
	samplesFile = "samples.txt"
)

func call(t *testing.T, b *bt.Broker, method, path, body string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, "http://guest:guest@"+b.Addr("http")+path, strings.NewReader(body))
	bt.Check(t, err)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	bt.Check(t, err)
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if bt.Check(t, err); resp.StatusCode >= 300 {
		t.Fatalf("%s %s: %s %s", method, path, resp.Status, answer)
	}
	return string(answer)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %s", part, text)
		}
	}
}

var (
	largeBody   = strings.Repeat("larger than a batch. ", 60_000)
	mailArgs    = amqp091.Table{"x-max-priority": int32(5), "x-dedup-window": century}
	streamArgs  = amqp091.Table{"x-queue-type": "stream"}
	streamGroup = amqp091.Table{"x-stream-group": "g", "x-stream-offset": "first"}
)

var samples = []sample{
	{"messages", func(t *testing.T, b *bt.Broker) {
		ch := b.Channel()
		ch.Queue("mail", mailArgs)
		ch.Exchange("post", "topic", nil)
		ch.Bind("mail", "post", "to.*", nil)
		ch.Send("post", "to.a", "acked", largeBody)
		bt.Check(t, ch.Take("mail").Ack(false))
		ch.SendMessage("post", "to.b", amqp091.Publishing{DeliveryMode: 2, Priority: 3, MessageId: "once", Body: []byte("urgent")})
		ch.SendMessage("post", "to.b", amqp091.Publishing{DeliveryMode: 2, Headers: amqp091.Table{"x-deliver-after": century}, Body: []byte("late")})
		ch.Sync()
	}, func(t *testing.T, b *bt.Broker) {
		ch := b.Channel()
		ch.Queue("mail", mailArgs)
		ch.SendMessage("post", "to.c", amqp091.Publishing{MessageId: "once", Body: []byte("duplicate")})
		ch.Send("post", "to.c", "new")
		bt.Equal(t, "mail", bt.Bodies(ch.Drain("mail")), []string{"urgent", largeBody, "new"})
		wantIn(t, call(t, b, "GET", "/v1/queues/mail", ""), `"delayed":1`)
	}},
	{"streams", func(t *testing.T, b *bt.Broker) {
		ch := b.Channel()
		ch.Queue("events", streamArgs)
		ch.Send("", "events", "read", "unread")
		bt.Check(t, bt.ReceiveN(t, ch.Subscribe("events", "c", streamGroup), 2)[0].Ack(false))
		bt.Check(t, ch.Close())
	}, func(t *testing.T, b *bt.Broker) {
		ch := b.Channel()
		bt.Equal(t, "the group", bt.Bodies(bt.ReceiveN(t, ch.Subscribe("events", "a", streamGroup), 1)), []string{"unread*"})
		bt.Equal(t, "the stream", bt.Bodies(bt.ReceiveN(t, ch.Subscribe("events", "b", amqp091.Table{"x-stream-offset": "first"}), 2)), []string{"read", "unread"})
	}},
	{"users", func(t *testing.T, b *bt.Broker) {
		bt.Check(t, b.PutUser("app", "its password"))
		bt.Check(t, b.PutVHost("shop"))
		bt.Check(t, b.SetPermissions("app", "shop", warren.Permissions{Configure: "^own"}))
	}, func(t *testing.T, b *bt.Broker) {
		ch := b.DialAs("app", "its password", "shop").Channel()
		ch.Queue("own", nil)
		_, err := ch.QueueDeclare("other", true, false, false, false, nil)
		bt.Refused(t, err, amqp091.AccessRefused, "configure access")
	}},
	{"http", func(t *testing.T, b *bt.Broker) {
		call(t, b, "PUT", "/v1/queues/hooked", "")
		call(t, b, "PUT", "/v1/webhooks/hook", `{"queue": "hooked", "url": "https://receiver.invalid/"}`)
		call(t, b, "PUT", "/v1/queues/work", "")
		var job struct{ ID string }
		bt.Check(t, json.Unmarshal([]byte(call(t, b, "POST", "/v1/queues/work/jobs", "a job")), &job))
		ch := b.Channel()
		ch.Queue("job ids", nil)
		ch.Send("", "job ids", job.ID)
		ch.Sync()
	}, func(t *testing.T, b *bt.Broker) {
		wantIn(t, call(t, b, "GET", "/v1/webhooks/hook", ""), "receiver.invalid")
		wantIn(t, call(t, b, "GET", "/v1/jobs/"+string(b.Channel().Take("job ids").Body), ""), `"queued"`)
	}},
	{"operators", func(t *testing.T, b *bt.Broker) {
		ch := b.Channel()
		ch.Queue("timed", nil)
		ch.Send("", "timed", "older than the policy")
		ch.Sync()
		call(t, b, "PUT", "/api/policies/%2F/brief", `{"pattern": "^timed$", "definition": {"message-ttl": 1}}`)
		call(t, b, "PUT", "/api/cluster-name", `{"name": "kept"}`)
		call(t, b, "PUT", "/api/topic-permissions/%2F/guest", `{"exchange": "amq.topic", "write": "^own", "read": ""}`)
		for _, vhost := range []string{"described", "deleted"} {
			call(t, b, "PUT", "/api/vhosts/"+vhost, `{"description": "in words", "default_queue_type": "quorum"}`)
			call(t, b, "PUT", "/api/vhost-limits/"+vhost+"/max-queues", `{"value": 7}`)
			call(t, b, "PUT", "/api/queues/"+vhost+"/in-"+vhost, `{"durable": true}`)
		}
		call(t, b, "DELETE", "/api/vhosts/deleted", "")
	}, func(t *testing.T, b *bt.Broker) {
		bt.Equal(t, "timed", bt.Bodies(b.Channel().Drain("timed")), []string{"older than the policy"})
		all := call(t, b, "GET", "/api/definitions", "")
		wantIn(t, all, `"message-ttl":1`, `"kept"`, `"^own"`, `"in words"`, `"max-queues":7`, "in-described", `"x-queue-type":"quorum"`)
		bt.Equal(t, "the deleted vhost is there", strings.Contains(all, "deleted"), false)
	}},
}

// writeSamples returns a copy of the directory of a broker that is still running,
// so that opening it takes a checkpoint and a replay.
func writeSamples(t *testing.T) string {
	b, names := bt.Start(t, warren.Config{HTTP: "0"}), ""
	for i, s := range samples {
		if i == 1 {
			b.Restart()
		}
		s.write(t, b)
		names += s.name + "\n"
	}
	bt.Check(t, b.PutVHost("a change that syncs all before it"))
	dir := t.TempDir()
	bt.Check(t, os.CopyFS(dir, os.DirFS(b.Config.DataDir)))
	bt.Check(t, os.WriteFile(filepath.Join(dir, samplesFile), []byte(names), 0o600))
	return dir
}

func TestKeptFormatsOpenWhole(t *testing.T) {
	if *keepFormat != "" {
		file, err := os.Create(filepath.Join("testdata", "formats", *keepFormat+".zip"))
		bt.Check(t, err)
		archive := zip.NewWriter(file)
		bt.Check(t, archive.AddFS(os.DirFS(writeSamples(t))))
		bt.Check(t, archive.Close())
		bt.Check(t, file.Close())
	}
	paths, err := filepath.Glob("testdata/formats/*.zip")
	if bt.Check(t, err); len(paths) == 0 {
		t.Fatal("no format is kept")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			bt.Check(t, err)
			defer func() { _ = archive.Close() }()
			dir := t.TempDir()
			bt.Check(t, os.CopyFS(dir, archive))
			names, err := os.ReadFile(filepath.Join(dir, samplesFile))
			bt.Check(t, err)
			b, checked := bt.Start(t, warren.Config{DataDir: dir, HTTP: "0"}), ""
			b.Restart() // what this version has made of it opens too
			for _, s := range samples {
				if strings.Contains(string(names), s.name+"\n") {
					s.check(t, b.For(t))
					checked += s.name + "\n"
				}
			}
			bt.Equal(t, "the samples checked", checked, string(names))
		})
	}
}
