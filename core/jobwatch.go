package core

import (
	"errors"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// maxUnseenChanges is how far a watch may fall behind before it skips the oldest.
const maxUnseenChanges = 256

// JobWatch follows one job. Its methods are for the goroutine that drives its session.
type JobWatch struct {
	// Changed receives when Changes may have more.
	Changed <-chan struct{}

	session *Session
	job     *job
	changed chan struct{}
	last    JobStatus
	unseen  []shownJob // guarded by jobs.mu
}

// WatchJob starts to follow a job. Only its submitter and the readers of its queue can find it.
func (s *Session) WatchJob(id string) (*JobWatch, error) {
	s.sync()
	jobs := &s.conn.vhost.jobs
	jobs.mu.Lock()
	j := jobs.byName[id]
	jobs.mu.Unlock()
	if j == nil || j.ID != id {
		return nil, s.conn.noJob(id)
	}
	if err := s.conn.maySee(j); err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	watch := &JobWatch{Changed: changed, session: s, job: j, changed: changed}
	jobs.mu.Lock()
	defer jobs.mu.Unlock()
	if j.watches == nil {
		j.watches = make(map[*JobWatch]struct{})
	}
	j.watches[watch], watch.unseen = struct{}{}, []shownJob{j.shown}
	return watch, nil
}

func (c *Connection) noJob(id string) error {
	return refuse(ErrNotFound, "no job '%s' in vhost '%s'", brief(id), c.vhost.name)
}

func (c *Connection) maySee(j *job) error {
	if err := c.identity.stillValid(); err != nil {
		return err
	}
	if string(j.Owner) != c.identity.principal() && c.check(auth.Read, c.vhost.queueNamed(string(j.Queue))) != nil {
		return c.noJob(j.ID)
	}
	return nil
}

// tell needs jobs.mu.
func (w *JobWatch) tell(changes []shownJob) {
	w.unseen = append(w.unseen, changes...)
	w.unseen = slices.Delete(w.unseen, 0, max(0, len(w.unseen)-maxUnseenChanges))
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Changes returns the job's statuses since the last call, once they are safe. The
// first call starts with the status that the job had when the watch began.
func (w *JobWatch) Changes() (changes []JobStatus, err error) {
	s := w.session
	jobs := &s.conn.vhost.jobs
	jobs.mu.Lock()
	unseen := w.unseen
	w.unseen = nil
	jobs.mu.Unlock()
	if err := s.conn.maySee(w.job); err != nil {
		return nil, err
	}
	s.out.Flush()
	for _, shown := range unseen {
		if shown.State == w.last.State && shown.Attempt == w.last.Attempt && shown.Progress.String() == w.last.Progress.String() {
			continue
		}
		if w.last = shown.JobStatus; s.out.await(shown.mark) != nil {
			return nil, ErrClosed
		}
		if shown.result != 0 {
			shown.Result, err = s.enter().read(&item{Entry: store.Entry{Body: shown.result}})
			if errors.Is(err, errLost) {
				shown.State, shown.Reason = JobFailed, "result_damaged"
			} else if err != nil {
				return nil, err
			}
		}
		changes = append(changes, shown.JobStatus)
	}
	return changes, nil
}

// Close ends the watch.
func (w *JobWatch) Close() {
	jobs := &w.session.conn.vhost.jobs
	jobs.mu.Lock()
	defer jobs.mu.Unlock()
	if delete(w.job.watches, w); len(w.job.watches) == 0 {
		w.job.watches = nil
	}
}
