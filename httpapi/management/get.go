package management

import (
	"cmp"
	"math"
	"net/http"

	"github.com/warrenmq/warren/core"
)

var ackModes = map[string]core.Outcome{
	"ack_requeue_true": core.Return, "reject_requeue_true": core.Return, "ack_requeue_false": core.Ack, "reject_requeue_false": core.Discard,
}

type getRequest struct {
	count, truncate int
	outcome         core.Outcome
	textAllowed     bool
}

func (r *getRequest) read(o *object) {
	o.Need("count", "ackmode", "encoding")
	r.count, r.truncate = int(o.Int("count", 0, math.MaxInt32)), math.MaxInt
	if o.Filled("truncate") {
		r.truncate = int(o.Int("truncate", 0, math.MaxInt32))
	}
	var known bool
	if r.outcome, known = ackModes[o.Word("ackmode")]; !known && o.Has("ackmode") {
		o.Fail(`"ackmode" must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false`)
	}
	encoding := o.Word("encoding")
	if r.textAllowed = encoding == "auto"; !r.textAllowed && encoding != "base64" && o.Has("encoding") {
		o.Fail(`"encoding" must be auto or base64`)
	}
}

// getMessages settles the messages only after the whole answer has been written, and
// before the response ends. If the client is gone by then, they go back.
func getMessages(c *call, s *core.Session) error {
	var r getRequest
	if err := c.read(r.read); err != nil {
		return err
	}
	taken, err := c.sendMessages(s, &r)
	if err != nil {
		r.outcome = core.Unsent
	}
	if taken > 0 {
		err = cmp.Or(err, s.Settle(0, true, r.outcome), s.AwaitSafe())
	}
	return err
}

func (c *call) sendMessages(s *core.Session, r *getRequest) (taken int, err error) {
	data := []byte("[")
	for taken < r.count {
		found, err := s.Get(c.name("queue"), false)
		if err != nil {
			return taken, err
		} else if !found {
			break
		}
		taken++
		d, err := c.awaitGot()
		if err != nil {
			return taken, err
		}
		data = appendJSON(appendComma(data, taken > 1), &struct {
			messageForm
			Remaining int `json:"message_count"`
		}{showMessage(d.Message, d.Redelivered, r.truncate, r.textAllowed), c.link.Remaining})
		if !c.answered && len(data) >= sendBytes {
			c.begin(http.StatusOK, jsonType)
		}
		if data, err = c.spill(data); err != nil {
			return taken, err
		}
	}
	if !c.answered {
		c.begin(http.StatusOK, jsonType)
	}
	// A write to a client that has hung up can still succeed.
	if err := c.R.Context().Err(); err != nil {
		return taken, err
	}
	return taken, c.Send(append(data, "]\n"...))
}

func (c *call) awaitGot() (core.Delivery, error) {
	for {
		if c.link.Pull(); len(c.link.Deliveries) > 0 {
			return c.link.Take()[0], nil
		} else if c.link.Err != nil {
			return core.Delivery{}, c.link.Err
		}
		if _, err := c.Wait(nil, c.link.Woken, nil); err != nil {
			return core.Delivery{}, err
		}
	}
}
