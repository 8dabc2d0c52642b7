package messaging

import (
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

func makeToken(c *call, _ *none, req *api.TokenRequest) (*api.Token, error) {
	token, expires, err := c.Conn.MakeToken(core.TokenSpec{
		Publish: targets(req.Publish), Consume: targets(req.Consume), TTL: time.Duration(req.TTL), Subject: req.Subject,
	})
	c.W.Header()["Cache-Control"] = noStore
	return &api.Token{Token: token, Expires: expires.UTC()}, err
}

func targets(list []api.Target) (converted []core.Target) {
	for _, t := range list {
		converted = append(converted, core.Target{Queue: t.Queue, Exchange: t.Exchange, Key: t.Key})
	}
	return converted
}
