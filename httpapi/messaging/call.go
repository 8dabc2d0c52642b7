package messaging

import (
	"cmp"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

// call is one request.
type call struct {
	front.Request
	*front.Link // from login on

	server *Server
	route  *route

	vhost, token string
	name         string  // from the path
	body         *buffer // the request's; what was decoded from it refers to it
	status       int     // of the answer, if not the route's first
}

// login gives the call its session.
func (c *call) login() error {
	id, err := c.Login(c.server.broker, c.server.options.Web, c.token)
	if err != nil {
		return err
	}
	c.vhost = cmp.Or(c.vhost, id.VHost, core.DefaultVHost)
	c.Link, err = c.Connect(c.server.broker, id, c.vhost)
	return err
}

// wait returns when the link has something to pull or one of the channels, which
// may be nil, is ready. It reports whether that was the timer's.
func (c *call) wait(timer <-chan time.Time, changed <-chan struct{}) (timeUp bool, err error) {
	return c.Wait(timer, c.Woken, changed)
}

func (c *call) finish() {
	if c.Link != nil {
		c.Close()
	}
	if c.body != nil {
		c.body.free()
	}
}
