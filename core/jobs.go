package core

import (
	"cmp"
	"encoding/json"
	"sync"
	"time"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

const (
	// jobLifetime is how long a job waits for a reply after its ack, and how long
	// it is kept once it is final.
	jobLifetime = 24 * time.Hour
	// jobBytes is about what a job takes, here and in the committed state.
	jobBytes         = 1500
	progressHeader   = "x-progress"
	maxProgressBytes = 4 << 10
)

// jobs follows the messages that were submitted as jobs, by their Job trait. Its
// lock is taken under queues' and the log's, and no other under it.
//
// A job is stored as a definition, and its result as the one entry of a queue with
// the same id. Being separate records, an ack and a reply can be logged in either order.
type jobs struct {
	vhost *vhost
	inbox *queue // stands for all reply addresses in routing, and holds nothing

	mu     sync.Mutex
	byID   map[store.ID]*job
	byName map[string]*job // by id and by reply address
}

// jobRecord is the stored part of a job.
type jobRecord struct {
	ID          string   `json:"id"`
	Address     string   `json:"address"`
	Queue       []byte   `json:"queue"`
	Owner       []byte   `json:"owner"`
	AckFinishes bool     `json:"ack_finishes,omitempty"`
	State       JobState `json:"state"`
	Attempt     int      `json:"attempt,omitempty"`
	Reason      string   `json:"reason,omitempty"`
	Since       int64    `json:"since,omitempty"` // when it was acked or became final
}

type job struct {
	ref store.Ref
	jobRecord
	queued   bool // its message is still in its queue
	progress message.Value
	result   journal.BodyID
	timer    *time.Timer

	// Clients see a change only once its records are in the log.
	unlogged int
	shown    shownJob
	passed   []shownJob // for watches: what it was between then and now
	watches  map[*JobWatch]struct{}
}

type shownJob struct {
	JobStatus
	result journal.BodyID
	mark   journal.Mark
}

func (j *job) final() bool { return j.status().Final() }

func (j *job) status() JobStatus {
	return JobStatus{State: j.State, Attempt: j.Attempt, Reason: j.Reason, Progress: j.progress}
}

func (t *jobs) init(v *vhost) {
	t.vhost, t.byID, t.byName = v, make(map[store.ID]*job), make(map[string]*job)
	// Its id is the vhost's, which only gives it a place in the order of locks.
	t.inbox = v.newQueue(v.id, QueueSpec{Name: jobAddressPrefix, Durable: true}, &defaultSettings)
	t.inbox.inbox, t.inbox.durable = true, true
}

func (t *jobs) add(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j.queued, j.shown.State = true, JobQueued
	t.byID[j.ref.ID], t.byName[j.ID], t.byName[j.Address] = j, j, j
	t.vhost.broker.pressure.charge(jobBytes)
}

func (t *jobs) removeLocked(j *job) {
	if t.byID[j.ref.ID] == nil {
		return // it went with its vhost
	}
	delete(t.byID, j.ref.ID)
	delete(t.byName, j.ID)
	delete(t.byName, j.Address)
	t.vhost.broker.pressure.charge(-jobBytes)
}

// change applies what happened to a job that is not final yet.
func (t *jobs) change(w *work, id store.ID, apply func(*job)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.byID[id]; j != nil && !j.final() {
		if j.unlogged > 0 && j.watches != nil && len(j.passed) < maxUnseenChanges {
			j.passed = append(j.passed, shownJob{JobStatus: j.status()})
		}
		apply(j)
		j.unlogged++
		w.jobs = append(w.jobs, changedJob{t, j})
	}
}

func (j *job) store(w *work) {
	w.records.Define(store.Definition{Ref: j.ref, Kind: jobKind, Data: encodeJSON(j.jobRecord)})
	w.urgent = true
}

// submitted stores a job together with its message, or forgets one that was refused.
func (t *jobs) submitted(w *work, j *job, p *publication) {
	if p.refused {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.removeLocked(j)
	} else if p.admitted {
		t.change(w, j.ref.ID, func(j *job) { j.store(w) })
	} else {
		t.left(w, j.ref.ID, "duplicate")
	}
}

func (t *jobs) delivered(w *work, it *item) {
	t.change(w, it.Traits.Job, func(j *job) { j.State, j.Attempt = JobRunning, max(j.Attempt+1, attemptOf(it)) })
}

func (t *jobs) returned(w *work, id store.ID, outcome Outcome) {
	t.change(w, id, func(j *job) {
		if outcome == Unsent && j.State == JobRunning { // a redrive returns it undelivered
			j.Attempt--
		}
		j.State = JobQueued
	})
}

// left notes that a job's message has left its queue: acked if there is no reason.
// Only the first call for a job counts.
func (t *jobs) left(w *work, id store.ID, reason string) {
	t.change(w, id, func(j *job) {
		if !j.queued {
			return
		}
		if j.queued, j.Reason = false, reason; reason != "" {
			j.State = JobFailed
		} else if j.AckFinishes {
			j.State = JobDone
		}
		j.Since = w.now()
		j.store(w)
	})
}

// reply takes a worker's message. It needs the inbox's lock.
func (t *jobs) reply(w *work, p *publication) {
	j := t.at(p.msg.Key())
	t.mu.Lock()
	wanted := j != nil && !j.final()
	t.mu.Unlock()
	if !wanted {
		return
	}
	if progress, ok := p.msg.Properties().Headers().Get(progressHeader); ok {
		// Copied, so as not to keep the whole message.
		if kept := message.Table(nil).Append(progressHeader, progress); len(kept) <= maxProgressBytes {
			t.change(w, j.ref.ID, func(j *job) { j.progress, _ = kept.Get(progressHeader) })
		}
		return
	}
	if p.body == 0 {
		p.body = w.writeBody(p.msg)
	}
	t.change(w, j.ref.ID, func(j *job) {
		j.State, j.result, j.Since = JobDone, p.body, w.now()
		w.records.Enqueue(j.ref, &store.Entry{Seq: 1, Body: p.body, Time: j.Since, Size: p.size})
		j.store(w)
	})
}

type changedJob struct {
	jobs *jobs
	job  *job
}

// show lets clients see a job's changes, whose records are now in the log.
func (c changedJob) show(mark journal.Mark) {
	t, j := c.jobs, c.job
	t.mu.Lock()
	defer t.mu.Unlock()
	j.shown.mark = max(j.shown.mark, mark)
	if j.unlogged--; j.unlogged > 0 {
		return
	}
	j.shown.JobStatus, j.shown.result = j.status(), j.result
	for watch := range j.watches {
		watch.tell(append(j.passed, j.shown))
	}
	j.passed = nil
	t.armLocked(j)
}

func (t *jobs) armLocked(j *job) {
	if j.timer != nil {
		j.timer.Stop()
	}
	if j.Since != 0 {
		j.timer = time.AfterFunc(time.Until(time.UnixMilli(j.Since).Add(jobLifetime)), func() {
			t.vhost.broker.background(func(w *work) { t.expire(w, j) })
		})
	}
}

// expire fails a job that was never answered, and drops one that has long been final.
func (t *jobs) expire(w *work, j *job) {
	t.mu.Lock()
	switch {
	case !j.final() || t.byID[j.ref.ID] != j:
	case j.Since+jobLifetime.Milliseconds() > w.now():
		t.armLocked(j) // the clock was set back, which timers do not follow
	default:
		t.removeLocked(j)
		w.records.Drop(j.ref)
	}
	t.mu.Unlock()
	t.change(w, j.ref.ID, func(j *job) {
		j.State, j.Reason, j.Since = JobFailed, "no_reply", w.now()
		j.store(w)
	})
	w.seal()
}

func (t *jobs) restore(d store.Definition) (*job, error) {
	j := &job{ref: d.Ref}
	if err := json.Unmarshal(d.Data, &j.jobRecord); err != nil {
		return nil, err
	}
	t.add(j)
	j.queued = false // until its message turns up
	return j, nil
}

func (j *job) restoreResult(content *store.Queue) {
	for e := range content.Entries.From(0) {
		j.State, j.Reason, j.result, j.Since = JobDone, "", e.Body, e.Time
	}
}

// found notes at start-up that a job's message is in its queue.
func (t *jobs) found(it *item) {
	if j := t.byID[it.Traits.Job]; j != nil && j.Since == 0 {
		j.queued, j.State, j.Attempt = true, JobQueued, attemptOf(it)-1
	}
}

// restored fails the jobs whose message was transient, and shows them all.
func (t *jobs) restored(w *work) {
	for _, j := range t.byID {
		if !j.queued && j.Since == 0 {
			j.State, j.Reason, j.Since = JobFailed, cmp.Or(j.Reason, "lost"), w.now()
			j.store(w)
		}
		j.unlogged++
		w.jobs = append(w.jobs, changedJob{t, j})
	}
}

func (t *jobs) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.byID {
		if j.timer != nil {
			j.timer.Stop()
		}
	}
}

// abandon fails and forgets the jobs of a deleted vhost.
func (t *jobs) abandon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.byID {
		if t.removeLocked(j); !j.final() {
			j.State, j.Reason = JobFailed, "dropped"
			for watch := range j.watches {
				watch.tell([]shownJob{{JobStatus: j.status()}})
			}
		}
	}
}
