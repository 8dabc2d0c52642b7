package messaging

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

type jobParams struct {
	Reply bool `json:"reply" default:"true" doc:"Whether a reply finishes the job. If not, its ack does."`
	publishParams
}

func submitJob(c *call, p *jobParams, body *rawBody) (*api.JobAccepted, error) {
	if p.ReplyTo != "" || p.CorrelationID != "" {
		return nil, badRequest("the broker sets a job's reply_to and correlation_id: leave them out")
	}
	mode := core.JobWithReply
	if !p.Reply {
		mode = core.JobWithAck
	}
	published, err := c.publish(&api.PublishItem{Queue: c.name}, &p.publishParams, *body, mode)
	if err != nil {
		return nil, err
	}
	location := "/v1/jobs/" + published.ID
	if c.vhost != core.DefaultVHost {
		location += "?vhost=" + url.QueryEscape(c.vhost)
	}
	c.W.Header().Set("Location", location)
	return &api.JobAccepted{ID: published.ID, Duplicate: published.Duplicate}, nil
}

func presentJob(id string, status core.JobStatus) *api.Job {
	job := &api.Job{ID: id, State: string(status.State), Attempt: status.Attempt, Reason: status.Reason}
	if status.Progress.Kind != 0 {
		job.Progress = &api.Value{Value: status.Progress}
	}
	if status.Result != nil {
		job.Result = new(present(status.Result))
		job.Result.Key = "" // the reply address is for workers alone
	}
	return job
}

func getJob(c *call, p *waitParams, _ *none) (*api.Job, error) {
	watch, err := c.Session.WatchJob(c.name)
	if err != nil {
		return nil, err
	}
	defer watch.Close()
	timer := time.After(time.Duration(p.Wait))
	var status core.JobStatus
	for timeUp := p.Wait == 0; ; {
		changes, err := watch.Changes()
		if len(changes) > 0 {
			status = changes[len(changes)-1]
		}
		c.Pull()
		if err = cmp.Or(err, c.Err); err != nil || timeUp || status.Final() {
			return presentJob(c.name, status), err
		}
		if timeUp, err = c.wait(timer, watch.Changed); err != nil {
			return nil, err
		}
	}
}

// finalEvent is the id of a job's last event. An EventSource reconnects when a
// stream ends, and stops only for a 204.
const finalEvent = "final"

func jobEvents(c *call, p *eventParams, _ *none) (*api.Job, error) {
	watch, err := c.Session.WatchJob(c.name)
	if err != nil {
		return nil, err
	}
	defer watch.Close()
	if c.lastEventID(p) == finalEvent {
		c.W.WriteHeader(http.StatusNoContent)
		return nil, nil
	}
	for stream := c.openEvents(p); ; {
		changes, err := watch.Changes()
		if err != nil {
			stream.fail(err)
			return nil, nil
		}
		id := ""
		for _, status := range changes {
			if status.Final() {
				id = finalEvent
			}
			addEvent(stream, "", id, presentJob(c.name, status))
		}
		if c.Pull(); stream.flush() != nil || id == finalEvent || !stream.wait(watch.Changed) {
			return nil, nil
		}
	}
}
