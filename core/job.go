package core

import (
	"bytes"
	"crypto/rand"
	"errors"

	"github.com/warrenmq/warren/core/auth"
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
	// Changed is closed when there is a newer status.
	Changed <-chan struct{}
}

// Final reports whether the status will not change again.
func (s JobStatus) Final() bool { return s.State == JobDone || s.State == JobFailed }

// A reply goes to the default exchange, under a key that only the job's workers
// learn: whoever submitted it knows its id, and cannot answer it.
const jobAddressPrefix = "amq.job."

func isJobAddress(key []byte) bool { return bytes.HasPrefix(key, []byte(jobAddressPrefix)) }

func (c *Connection) newJob(m message.Message, mode JobMode) (*job, message.Message) {
	j := &job{ref: c.vhost.ref(c.vhost.broker.newID()), jobRecord: jobRecord{
		ID: rand.Text(), Address: jobAddressPrefix + rand.Text(), Queue: bytes.Clone(m.Key()),
		Owner: []byte(c.identity.principal()), AckFinishes: mode == JobWithAck, State: JobQueued,
	}}
	props := m.Properties().WithText(message.ReplyTo, j.Address).WithText(message.CorrelationID, j.ID)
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

// Job returns a job's status, once that is safe. Only its submitter and the
// readers of its queue can find it.
func (s *Session) Job(id string) (JobStatus, error) {
	s.sync()
	c, jobs := s.conn, &s.conn.vhost.jobs
	missing := refuse(ErrNotFound, "no job '%s' in vhost '%s'", brief(id), c.vhost.name)
	if err := c.identity.stillValid(); err != nil {
		return JobStatus{}, err
	}
	jobs.mu.Lock()
	j := jobs.byName[id]
	if j == nil || j.ID != id {
		jobs.mu.Unlock()
		return JobStatus{}, missing
	}
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	shown, owner, queue := j.shown, string(j.Owner), string(j.Queue)
	shown.Changed = j.changed
	jobs.mu.Unlock()

	if owner != c.identity.principal() && c.check(auth.Read, c.vhost.queueNamed(queue)) != nil {
		return JobStatus{}, missing
	}
	s.out.Flush()
	err := s.out.await(shown.mark)
	if err == nil && shown.result != 0 {
		shown.Result, err = s.enter().read(&item{Entry: store.Entry{Body: shown.result}})
		if errors.Is(err, errLost) {
			shown.State, shown.Reason, err = JobFailed, "result_damaged", nil
		}
	}
	return shown.JobStatus, err
}
