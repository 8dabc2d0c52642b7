//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestMigrateSurvivesKills(t *testing.T) {
	const count, batch = 300, 20
	for _, kind := range []string{"classic", "quorum", "stream"} {
		t.Run(kind, func(t *testing.T) {
			u := newShellUser(t)
			source := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0"})
			old := source.Channel()
			old.Queue("work", amqp091.Table{"x-queue-type": kind})
			var want []string
			for i := range count {
				want = append(want, fmt.Sprint(i))
			}
			old.Send("", "work", want...)
			old.Sync()
			// No message has an attempt to spare.
			u.run("", "policies", "set", "once", "", `{"delivery-limit": 0}`, "--apply-to", "quorum_queues", "--url", "http://"+source.Addr("http"))
			args := []string{"migrate", "--messages", "--batch", fmt.Sprint(batch), "--from", "http://" + source.Addr("http")}

			// The first run dies before warren has its third batch, and the second just after.
			for _, stored := range []bool{false, true} {
				started := make(chan *os.Process, 1)
				var batches atomic.Int32
				forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: u.broker.Addr("http")}) }}
				front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if !strings.Contains(r.URL.Path, "/adopt/") || r.ContentLength == 0 || batches.Add(1) != 3 {
						forward.ServeHTTP(w, r)
						return
					}
					if stored {
						forward.ServeHTTP(httptest.NewRecorder(), r)
					}
					_, _ = io.Copy(io.Discard, r.Body)
					_ = (<-started).Kill()
					<-r.Context().Done()
				}))
				cmd := u.command(append(args, "--url", front.URL)...)
				brokertest.Check(t, cmd.Start())
				started <- cmd.Process
				brokertest.Equal(t, "end", fmt.Sprint(cmd.Wait()), "signal: killed")
				front.Close()
				brokertest.Eventually(t, "the source to notice", func() bool {
					return !strings.Contains(u.do("connections --url http://"+source.Addr("http")), "warren migrate")
				})
			}
			u.run("", args...)
			u.run("", args...)

			arrived := u.Inspect("work").Messages
			start := map[string]amqp091.Table{"stream": {"x-stream-offset": "first"}}[kind]
			got := brokertest.Bodies(brokertest.ReceiveN(t, u.Subscribe("work", "", start), arrived))
			seen, firsts := map[string]bool{}, []string(nil)
			for _, body := range got {
				if !seen[body] {
					seen[body], firsts = true, append(firsts, body)
				}
			}
			brokertest.Equal(t, "messages", firsts, want)
			brokertest.Equal(t, "duplicates", arrived-count, map[string]int{"classic": batch, "quorum": batch, "stream": 0}[kind])
			brokertest.Equal(t, "at the source", old.Inspect("work").Messages, map[string]int{"stream": count}[kind])
		})
	}
}

func TestMigrateExitStatuses(t *testing.T) {
	u := newShellUser(t)
	source := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0"})
	old := source.Channel()
	old.Queue("tasks", nil)
	old.Send("", "tasks", "held")
	brokertest.Receive(t, old.Subscribe("tasks", "", nil))
	from := "migrate --from http://" + source.Addr("http")
	u.expectFailure(from, 0, "about 1 message, which --messages moves")
	u.expectFailure(from+" --messages --dry-run", 0, "Would be left")
	u.expectFailure(from+" --messages", 3, "1 message held unacked")
	u.expectFailure(from+" --messages --from-amqp "+source.Addr("amqp"), 1, "--from-amqp must be")
	u.expectFailure(from+" --batch 0", 1, "at least 1")
	u.expectFailure("migrate --from http://guest:wrong@"+source.Addr("http"), 1, "password in --from")
	u.expectFailure("migrate --from "+source.AMQPURL(), 1, "--from must be the broker's HTTP address")
	u.expectFailure("migrate --from http://"+u.broker.Addr("http"), 1, "the same broker")
}
