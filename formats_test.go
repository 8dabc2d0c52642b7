package warren_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/cluster"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

var keepFormat = flag.String("keep-format", "", "write data directories to testdata/formats/NAME.zip and cluster/NAME.zip there, for later versions to open")

// A sample is one kind of stored state. A kept directory lists the samples that it has.
type sample struct {
	name         string
	write, check func(*testing.T, *bt.Broker)
}

const (
	century     = int64(100 * 365 * 24 * 3600 * 1000)
	samplesFile = "samples.txt"
	formatsDir  = "testdata/formats"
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

// writeSingle returns a copy of the directory of a broker that is still running,
// so that opening it takes a checkpoint and a replay.
func writeSingle(t *testing.T) string {
	b := bt.Start(t, warren.Config{HTTP: "0"})
	writeSamples(t, b, func() *bt.Broker { b.Restart(); return b })
	return copyOf(t, os.DirFS(b.Config.DataDir))
}

// writeSamples calls restart after the first.
func writeSamples(t *testing.T, b *bt.Broker, restart func() *bt.Broker) {
	for i, s := range samples {
		if i == 1 {
			b = restart()
		}
		s.write(t, b)
	}
	bt.Check(t, b.PutVHost("a change that syncs all before it"))
}

func copyOf(t *testing.T, files fs.FS) string {
	dir := t.TempDir()
	bt.Check(t, os.CopyFS(dir, files))
	return dir
}

// keep zips a directory that has all the samples.
func keep(t *testing.T, dir, path string) {
	names := ""
	for _, s := range samples {
		names += s.name + "\n"
	}
	bt.Check(t, os.WriteFile(filepath.Join(dir, samplesFile), []byte(names), 0o600))
	file, err := os.Create(path)
	bt.Check(t, err)
	archive := zip.NewWriter(file)
	bt.Check(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}

// eachKept runs test on each archive in a directory.
func eachKept(t *testing.T, dir string, test func(*testing.T, fs.FS)) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.zip"))
	if bt.Check(t, err); len(paths) == 0 {
		t.Fatal("no format is kept")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			bt.Check(t, err)
			t.Cleanup(func() { _ = archive.Close() })
			test(t, archive)
		})
	}
}

func checkSamples(t *testing.T, kept fs.FS, b *bt.Broker) {
	names, err := fs.ReadFile(kept, samplesFile)
	bt.Check(t, err)
	checked := ""
	for _, s := range samples {
		if strings.Contains(string(names), s.name+"\n") {
			s.check(t, b)
			checked += s.name + "\n"
		}
	}
	bt.Equal(t, "the samples checked", checked, string(names))
}

func TestKeptFormatsOpenWhole(t *testing.T) {
	if *keepFormat != "" {
		keep(t, writeSingle(t), filepath.Join(formatsDir, *keepFormat+".zip"))
	}
	eachKept(t, formatsDir, func(t *testing.T, kept fs.FS) {
		b := bt.Start(t, warren.Config{DataDir: copyOf(t, kept), HTTP: "0"})
		b.Restart() // what this version has made of it opens too
		checkSamples(t, kept, b)
	})
}

// writeCluster is writeSingle for three nodes. One of them is wiped on the way, so
// that it has installed a snapshot and the log has changes of members.
func writeCluster(t *testing.T) string {
	dir := t.TempDir()
	nodes := startCluster(t, dir, "a", warren.Config{})
	writeSamples(t, nodes["a"], func() *bt.Broker {
		for _, b := range nodes {
			bt.Check(t, b.Close())
		}
		bt.Check(t, os.RemoveAll(filepath.Join(dir, "c")))
		nodes = startCluster(t, dir, "a", warren.Config{})
		return nodes["a"]
	})
	bt.Eventually(t, "all have the whole log", func() bool {
		led := nodes["a"].ClusterStatus()
		return nodes["b"].ClusterStatus().Commit == led.Commit && nodes["c"].ClusterStatus().Commit == led.Commit &&
			!slices.ContainsFunc(led.Members, func(m cluster.MemberStatus) bool { return m.Lag > 0 })
	})
	return copyOf(t, os.DirFS(dir))
}

// A leader serves from its own directory, so each node has a turn.
func TestKeptFormatsOfAClusterOpenWhole(t *testing.T) {
	dir := filepath.Join(formatsDir, "cluster")
	if *keepFormat != "" {
		keep(t, writeCluster(t), filepath.Join(dir, *keepFormat+".zip"))
	}
	eachKept(t, dir, func(t *testing.T, kept fs.FS) {
		for _, leader := range nodeNames {
			t.Run("led by "+leader, func(t *testing.T) {
				t.Parallel()
				checkSamples(t, kept, startCluster(t, copyOf(t, kept), leader, warren.Config{})[leader])
			})
		}
	})
}
