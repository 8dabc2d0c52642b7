package core_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

func TestOnlyTheSameUserKeepsWebhooksJobsAndKeys(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		r.addUser("u", "/")
		c, _ := r.announce("u", "/")
		c.declare("q", nil)
		submission := core.Submission{Message: message.New("", "q", persistent(), nil), Job: core.JobWithAck, IdempotencyKey: "k"}
		job, err := c.Submit(submission)
		r.check(err)
		_, err = c.PutWebhook(core.Webhook{Name: "h", Queue: "q"})
		r.check(errors.Join(err, c.AwaitSafe()))

		wantOwner := func(owner bool) {
			t.Helper()
			r.check(r.broker.SetPermissions("u", "/", auth.Permissions{Write: ".*"})) // a reader sees any job
			r.restart()
			c, _ := r.announce("u", "/")
			if _, err := r.broker.ConnectWebhook(r.broker.Webhooks()[0]); (err == nil) != owner {
				t.Errorf("owner %t: running the webhook: %v", owner, err)
			}
			if _, err := c.WatchJob(job.ID); (err == nil) != owner {
				t.Errorf("owner %t: watching the job: %v", owner, err)
			}
			if again, err := c.Submit(submission); err != nil || again.Duplicate != owner {
				t.Errorf("owner %t: the same key gets %+v, %v", owner, again, err)
			}
		}
		r.check(r.broker.PutUser("u", "guest", "management"))
		wantOwner(true)
		r.check(errors.Join(r.broker.DeleteUser("u"), r.broker.PutUser("u", "guest")))
		wantOwner(false)

		hook, err := r.connect().PutWebhook(r.broker.Webhooks()[0])
		r.check(err)
		_, err = r.broker.ConnectWebhook(hook)
		r.check(err)
	})
}

func TestWebhooksAreBoundedAndNamedByText(t *testing.T) {
	withRig(t, core.Options{MemoryLimit: 256 << 20}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		put := func(name string) error {
			_, err := c.PutWebhook(core.Webhook{Name: name, Queue: "q"})
			return err
		}
		if err := put("\xff"); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
			t.Errorf("a name that could not be stored: %v", err)
		}
		var err error
		for i := 0; i < 5000 && err == nil; i++ {
			err = put(strconv.Itoa(i))
		}
		if !errors.Is(err, core.ErrExhausted) {
			t.Errorf("5000 webhooks in 256 MiB: %v", err)
		}
		r.check(errors.Join(put("0"), c.DeleteWebhook("0"), put("another")))
	})
}

// It runs on the real clock, which is what ends a match.
func TestAPermissionThatRunsAwayIsRefusedByName(t *testing.T) {
	r := newRig(t, core.Options{})
	r.check(r.start())
	const pattern = `^(?!b)(amq.*|(a+)+)$`
	r.check(r.broker.SetPermissions("guest", "/", auth.Permissions{Configure: pattern, Write: pattern}))
	r.check(r.broker.SetTopicPermissions(core.TopicGrant{User: "guest", VHost: "/", Exchange: "amq.topic", Write: pattern}))
	c, hard := r.connect(), strings.Repeat("a", 100)+"!"
	_, declaring := c.DeclareQueue(core.QueueSpec{Name: hard})
	for _, err := range []error{declaring, c.Publish(message.New(hard, "", nil, nil), false), c.Publish(message.New("amq.topic", hard, nil, nil), false)} {
		if !errors.Is(err, core.ErrAccessRefused) || !strings.Contains(err.Error(), "backtracks") {
			t.Errorf("got %v", err)
		}
	}
	r.check(c.Publish(message.New("amq.topic", "aaa", nil, nil), false))
}
