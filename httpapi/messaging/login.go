package messaging

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/core"
)

// login gives the call its session.
func (c *call) login() error {
	credentials, err := c.credentials()
	if err != nil {
		return err
	}
	id, err := c.server.broker.Login(credentials)
	if errors.Is(err, core.ErrLoginBusy) {
		return problem(http.StatusTooManyRequests, "%v", err)
	} else if err != nil {
		return c.challenge(err.Error())
	}
	c.vhost = cmp.Or(c.vhost, id.VHost, core.DefaultVHost)
	conn, err := c.server.broker.Connect(id, c.vhost)
	if err != nil {
		return err
	}
	c.link = newLink(c.server.broker, conn)
	c.output.Store(c.out)
	return nil
}

func (c *call) credentials() (core.Credentials, error) {
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		c.token = strings.TrimSpace(token)
	}
	if c.token != "" {
		return core.Credentials{Token: c.token}, nil
	}
	user, password, ok := c.r.BasicAuth()
	if !ok {
		return core.Credentials{}, c.challenge("log in with Basic, as curl -u USER:PASSWORD does, or with Authorization: Bearer TOKEN")
	}
	if !c.server.mayUsePassword(c.r) {
		return core.Credentials{}, problem(http.StatusForbidden,
			"a page of another site cannot log in with a password: give it a token, or name its origin with --allow-origin")
	}
	return core.Credentials{User: user, Password: password, From: c.server.options.Web.Peer(c.r).GuestFrom()}, nil
}

func (c *call) challenge(detail string) error {
	h := c.w.Header()
	// A browser would ask for a password, and then add it to other sites' requests.
	if !strings.HasPrefix(c.r.UserAgent(), "Mozilla/") {
		h.Add("WWW-Authenticate", `Basic realm="warren", charset="UTF-8"`)
	}
	h.Add("WWW-Authenticate", `Bearer realm="warren"`)
	return problem(http.StatusUnauthorized, "%s", detail)
}
