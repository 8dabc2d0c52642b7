package management

import (
	"bytes"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/internal/front"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
	"github.com/warrenmq/warren/transports"
)

// call is one request.
type call struct {
	*Server
	front.Request

	id       core.Identity
	route    *route
	segments []string // of the path, decoded
	vhost    string   // from the path; empty if it has none
	query    url.Values
	link     *front.Link // nil until the handler asks for a session
	answered bool        // the status has gone out
	charged  int64       // to the broker, for the body
}

func (c *call) serve() (err error) {
	if err := c.login(); err != nil {
		return err
	}
	if err := c.findRoute(); err != nil {
		return err
	}
	if err := c.authorise(); err != nil {
		return err
	}
	if err := c.checkNames(); err != nil {
		return err
	}
	if c.query, err = url.ParseQuery(c.R.URL.RawQuery); err != nil {
		return badRequest("invalid query: %v", err)
	}
	return c.route.serve(c)
}

func (c *call) finish() {
	if c.link != nil {
		c.link.Close()
	}
	c.broker.Charge(-c.charged)
}

// inSession gives a handler a session in the path's vhost, which checks the caller's permissions.
func inSession(handler func(*call, *core.Session) error) func(*call) error {
	return func(c *call) (err error) {
		if c.link, err = c.Connect(c.broker, c.id, c.vhost); err != nil {
			return notAuthorised("%v", err)
		}
		return handler(c, c.link.Session)
	}
}

// The largest bodies.
const (
	maxBodyBytes        = 1 << 20
	maxPublishBytes     = 64 << 20
	maxDefinitionsBytes = 128 << 20
)

func checkSize(size, limit int64) error {
	if size > limit {
		return front.Problem(http.StatusRequestEntityTooLarge, "this route takes a body of at most %s", humanize.IBytes(uint64(limit)))
	}
	return nil
}

func (c *call) readBody(limit int64) ([]byte, error) {
	return c.ReadBody(nil, func(size int64, fresh int) error {
		if err := checkSize(size, limit); err != nil || fresh == 0 || size <= transports.SmallBodyBytes {
			return err
		}
		if c.broker.Health().MemoryAlarm {
			return front.Problem(http.StatusServiceUnavailable, "there is no room for this body within --memory-limit: try again once consumers have caught up, or send less")
		}
		more := 2*size - c.charged // growing the buffer makes a copy
		c.charged += more
		c.broker.Charge(more)
		return nil
	})
}

type object = rabbitjson.Object

// read has fields take what it needs from the body, which may be empty.
func (c *call) read(fields func(*object)) error {
	data, err := c.readBody(maxBodyBytes)
	if err != nil {
		return err
	}
	return decode(data, fields)
}

func decode(data []byte, fields func(*object)) error {
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}")
	}
	o, err := rabbitjson.Parse(data)
	if err == nil {
		fields(o)
		err = o.Err()
	}
	if err != nil {
		return badRequest("%v", err)
	}
	return nil
}

func (c *call) checkNesting(t message.Table) error {
	if _, err := t.Validate(c.options.MaxNesting); err != nil {
		return badRequest("invalid headers or arguments: %v (--max-nesting)", err)
	}
	return nil
}

// flags reads query parameters that are true or false. A mistake must not pass for
// false: that could delete a queue that is in use.
func (c *call) flags(into map[string]*bool) (err error) {
	for name, flag := range into {
		if !c.query.Has(name) {
			continue
		}
		if *flag, err = strconv.ParseBool(c.query.Get(name)); err != nil {
			return badRequest("the parameter %s must be true or false, not %.40q", name, c.query.Get(name))
		}
	}
	return nil
}

// number reads a query parameter.
func (c *call) number(name string, otherwise, least, most int) (int, error) {
	text := c.query.Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, badRequest("the parameter %s must be a whole number from %d to %d, not %.40q", name, least, most, text)
	}
	return n, nil
}
