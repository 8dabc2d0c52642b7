package messaging

import (
	"cmp"
	"strconv"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/front"
)

type browseParams struct {
	Limit int    `json:"limit" default:"50" minimum:"1" maximum:"1000" doc:"The most messages to show."`
	After string `json:"after" doc:"The next of the page before."`
}

func browse(c *call, p *browseParams, _ *none) (*api.Page, error) {
	after, err := strconv.ParseUint(cmp.Or(p.After, "0"), 10, 63)
	if err != nil {
		return nil, badRequest(`invalid parameter "after": %.40q is not the "next" of a page`, p.After)
	}
	found, err := c.Session.Browse(c.name, after, p.Limit)
	page := &api.Page{Messages: make([]api.Message, len(found))}
	if len(found) == 0 || err != nil {
		return page, err
	}
	for i, f := range found {
		page.Messages[i] = present(f.Message)
		page.Messages[i].State, page.Messages[i].Redelivered = string(f.State), f.Redelivered
	}
	if last := found[len(found)-1]; last.Followed {
		page.Next = strconv.FormatUint(last.Cursor, 10)
	}
	return page, nil
}

func redrive(c *call, _ *none, req *api.RedriveRequest) (*api.Redriven, error) {
	if req.Limit < 0 {
		return nil, badRequest(`"limit" is negative: leave it out to move all`)
	}
	if req.To == c.name {
		return nil, badRequest(`"to" is the queue itself: name another`)
	}
	moved, err := c.Session.Redrive(c.name, req.To, req.Limit)
	if err != nil && moved > 0 {
		p := c.server.explain(err)
		err = front.Problem(p.Status, "%s (%d were moved before that)", p.Detail, moved)
	}
	return &api.Redriven{Moved: moved}, err
}
