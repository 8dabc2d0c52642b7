package core_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func TestAnAckTimeoutNamesTheQueuesValue(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", table("x-consumer-timeout", 1500))
		c.send("q", "m")
		c.take("q")
		if r.sleep(2 * time.Second); c.failure == nil || !strings.Contains(c.failure.Error(), "after 1500 ms") {
			t.Errorf("the session failed with %v", c.failure)
		}
	})
}

func TestARedriveThatLeavesAJobCountsNoAttempt(t *testing.T) {
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q", nil)
		receipt, err := c.Submit(core.Submission{Message: message.New("", "q", persistent(), nil), Job: core.JobWithAck})
		r.check(err)
		_, err = c.Redrive("q", "", 0)
		r.check(err)
		r.settle()
		watch, err := c.WatchJob(receipt.ID)
		r.check(err)
		defer watch.Close()
		if changes, err := watch.Changes(); len(changes) != 1 || changes[0].State != core.JobQueued || changes[0].Attempt != 0 {
			t.Errorf("the job is %+v (%v)", changes, err)
		}
	})
}

// Messages come due in slices of 4,096. There is room after the first, and none after the second.
func TestATransactionIsKeptOrRefusedWhileManyMessagesComeDue(t *testing.T) {
	const delayed, limit = 8000, 6000
	withRig(t, core.Options{}, func(t *testing.T, r *rig) {
		c := r.connect()
		for round := range 8 { // the commit and the queue's timer wake in either order
			name := strconv.Itoa(round)
			c.declare(name, table("x-max-length", limit, "x-overflow", "reject-publish"))
			due := time.Now().Add(time.Second)
			m := message.New("", name, message.Properties(nil).WithHeaders(table("x-deliver-at", due.UnixMilli())), nil)
			for range delayed {
				r.check(c.Publish(m, false))
			}
			tx := c.Begin()
			r.check(tx.Publish(message.New("", name, nil, nil), false))
			r.settle()
			time.Sleep(time.Until(due))
			want := delayed + 1
			if err := tx.Commit(); errors.Is(err, core.ErrPrecondition) {
				want = delayed
			}
			r.settle()
			c.wantReady(name, want)
		}
	})
}
