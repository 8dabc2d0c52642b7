package messaging_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/httpapi/api"
)

// submit returns the job's path.
func (c client) submit(queue, query string) string {
	c.t.Helper()
	answer := c.do("POST /queues/"+queue+"/jobs?"+query, "work")
	path := "/jobs/" + decode[api.JobAccepted](answer, 202).ID
	equal(c.t, "Location", answer.header.Get("Location"), "/v1"+path)
	return path
}

func summary(j api.Job) string {
	text := fmt.Sprint(j.State, " ", j.Attempt, " ", j.Reason)
	if j.Result != nil {
		text += string(j.Result.Bytes())
	} else if j.Progress != nil {
		text += toJSON(j.Progress)
	}
	return strings.TrimSpace(text)
}

func (c client) job(path, want string) {
	c.t.Helper()
	equal(c.t, "job", summary(decode[api.Job](c.do("GET "+path, ""), 200)), want)
}

func TestAnAMQPWorkerDoesAJob(t *testing.T) {
	b, c := start(t, warren.Config{})
	page := c.bearer(c.token(`{"publish": ["q"]}`))
	job := page.submit("q", "")
	stream := page.events(job + "/events")
	waiting := page.background(t.Context(), "GET "+job+"?wait=60s")

	worker := b.Channel()
	d := worker.Take("q")
	equal(t, "ids", []string{"/jobs/" + d.CorrelationId, "/jobs/" + d.MessageId}, []string{job, job})
	check(t, worker.Tx()) // so that all arrive at once
	for _, percent := range []int32{25, 50, 75} {
		worker.SendMessage("", d.ReplyTo, amqp091.Publishing{Headers: amqp091.Table{"x-progress": percent}})
	}
	worker.Send("", d.ReplyTo, "\xffresult", "too late")
	check(t, d.Ack(false))
	check(t, worker.TxCommit())

	for _, want := range []string{"queued 0", "running 1", "running 1 25", "running 1 50", "running 1 75", "done 1 \xffresult"} {
		equal(t, "event", summary(parse[api.Job](t, stream.expect(""))), want)
	}
	stream.expect("end")
	page.with("Last-Event-ID", stream.lastID).do("GET "+job+"/events", "").is(204, "")
	equal(t, "waited for", summary(decode[api.Job](<-waiting, 200)), "done 1 \xffresult")
}

func TestHowJobsEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		job := r.submit("q", "reply=false")
		r.job(job+"?wait=5s", "queued 0")
		r.one("q", "lease=1s")
		r.job(job+"?wait=5s", "queued 1")
		r.ack("q", r.one("q", ""))
		r.job(job, "done 2")

		job = r.submit("q", "")
		m := r.one("q", "")
		r.ack("q", m)
		r.job(job, "running 1")
		r.do("POST /queues/"+m.CorrelationID+"/messages", "").expect(404) // the id is no address
		r.do("POST /queues/"+m.CorrelationID+"/messages?header.CC=amq.job.x", "forged").expect(404)
		r.do("POST /queues/amq.job.mistyped/messages", "").expect(404)
		r.send(m.ReplyTo, "after the ack")
		r.job(job, "done 1 after the ack")

		job = r.submit("q", "")
		r.settle("q", api.SettleRequest{Reject: leases(r.one("q", ""))})
		r.job(job, "failed 1 rejected")
		r.job(r.submit("q", "ttl=1s")+"?wait=5s", "failed 0 expired")

		r.declare("short", `{"arguments": {"x-max-length": 1}}`)
		dropped, kept := r.submit("short", ""), r.submit("short", "")
		r.job(dropped, "failed 0 maxlen")
		r.do("DELETE /queues/short", "").expect(204)
		r.job(kept, "failed 0 dropped")

		job = r.submit("q", "")
		r.ack("q", r.one("q", ""))
		time.Sleep(24*time.Hour - time.Second)
		r.job(job+"?wait=5s", "failed 1 no_reply")
		time.Sleep(24*time.Hour + time.Second)
		r.do("GET "+job, "").refused(404, "no job")
		r.crash(1)
		r.do("GET "+job, "").refused(404, "no job")
	})
}

func TestJobsSurviveCrashes(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		keyed := r.with("Idempotency-Key", "k")
		job, transient := keyed.submit("q", ""), r.submit("q", "persistent=false")
		r.crash(1)
		r.job(transient, "failed 0 lost")
		equal(t, "retried", "/jobs/"+decode[api.JobAccepted](keyed.do("POST /queues/q/jobs", ""), 200).ID, job)
		m := r.one("q", "")
		r.crash(2)
		equal(t, "state", decode[api.Job](r.do("GET "+job, ""), 200).State, "queued")
		r.do("POST /queues/"+m.ReplyTo+"/messages?persistent=false", "result").expect(201)
		r.ack("q", r.one("q", ""))
		for seed := range uint64(3) {
			r.send("q", strings.Repeat("x", 1<<20)) // so that segments come and go
			r.do("DELETE /queues/q", "").expect(204)
			r.declare("q", "")
			time.Sleep(7 * time.Hour)
			r.crash(seed)
			equal(t, "result", *decode[api.Job](r.do("GET "+job, ""), 200).Result.Body, "result")
		}
		time.Sleep(4 * time.Hour)
		r.do("GET "+job, "").expect(404)
	})
}

func TestWhoSeesAJob(t *testing.T) {
	_, c := start(t, warren.Config{})
	visitor := func(spec string) client { return c.bearer(c.token(spec)) }
	job := visitor(`{"publish": ["q"], "subject": "ann"}`).submit("q", "")
	visitor(`{"subject": "ann"}`).job(job, "queued 0")
	visitor(`{"consume": ["q"]}`).job(job, "queued 0")
	c.job(job, "queued 0")
	for _, path := range []string{job, job + "/events"} {
		visitor(`{"publish": ["q"]}`).do("GET "+path, "").refused(404, "no job")
	}
}
