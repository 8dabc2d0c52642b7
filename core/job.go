package core

import (
	"bytes"
	"crypto/rand"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// JobState is how far a job has got.
type JobState string

// The states. Done and failed are final.
const (
	JobQueued  JobState = "queued"
	JobRunning JobState = "running"
	JobDone    JobState = "done"
	JobFailed  JobState = "failed"
)

// JobStatus is a job at one moment.
type JobStatus struct {
	State    JobState
	Attempt  int             // deliveries so far
	Reason   string          // why it failed
	Progress message.Value   // the latest x-progress header; the zero Value if none
	Result   message.Message // the reply that finished it, if one did
}

// Final reports whether the status will not change again.
func (s JobStatus) Final() bool { return s.State == JobDone || s.State == JobFailed }

// A reply goes to the default exchange, under a key that only the job's workers
// learn: whoever submitted it knows its id, and cannot answer it.
const jobAddressPrefix = "amq.job."

func isJobAddress(key []byte) bool { return bytes.HasPrefix(key, []byte(jobAddressPrefix)) }

// at returns the job that has this reply address, if any.
func (t *jobs) at(address []byte) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.byName[string(address)]; j != nil && j.Address == string(address) {
		return j
	}
	return nil
}

func (t *jobs) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byID)
}

func (c *Connection) newJob(m message.Message, mode JobMode) (*job, message.Message) {
	j := &job{ref: c.vhost.ref(c.vhost.broker.newID()), jobRecord: jobRecord{
		ID: rand.Text(), Address: jobAddressPrefix + rand.Text(), Queue: bytes.Clone(m.Key()),
		Owner: []byte(c.identity.principal()), AckFinishes: mode == JobWithAck, State: JobQueued,
	}}
	props := m.Properties().WithText(message.ReplyTo, j.Address).WithText(message.CorrelationID, j.ID)
	if !props.Has(message.MessageID) {
		props = props.WithText(message.MessageID, j.ID)
	}
	return j, m.WithProperties(props)
}

// attach makes p the job's message.
func (j *job) attach(r *run, p *publication) error {
	if len(p.msg.Exchange()) > 0 || len(r.targets) != 1 || r.targets[0].stream != nil || r.targets[0].inbox {
		return refuse(ErrPrecondition, "a job goes to one queue, by name, that is not a stream")
	}
	p.traits = retrait(&item{Entry: store.Entry{Traits: p.traits}}, func(t *store.Traits) { t.Job = j.ref.ID })
	return nil
}
