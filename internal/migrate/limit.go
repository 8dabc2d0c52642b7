package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/client"
)

// A source drops a message that comes back from its last attempt, as it would if this command
// were killed, and nothing tells of such a message before it is taken. So a queue's delivery
// limit is raised before the first is taken, by a policy of its own, which a kill leaves in place.
const (
	limitKey     = "delivery-limit"
	policyPrefix = "warren-migrate-"
	// beyondReach serves as a limit and as a priority. RabbitMQ 3 has no limit that means none.
	beyondReach = 1_000_000_000
	noLimit     = -1
)

// deliveryLimit is how often the source lets a message come back.
func (s *source) deliveryLimit(q *queue) int64 {
	const defaultSinceVersion4 = 20
	limit, set := q.setting(limitKey)
	switch {
	case q.isStream() || limit >= beyondReach:
		return noLimit
	case q.Type != "quorum" && s.Warren == "": // RabbitMQ ignores the key there
		return noLimit
	case !set && q.Type == "quorum" && !strings.HasPrefix(s.Version, "3."):
		return defaultSinceVersion4
	}
	return limit
}

// limitPolicy names the policy that raises this queue's limit. A queue's own name may be too long.
func (q *queue) limitPolicy() place {
	hash := sha256.Sum256([]byte(q.Name))
	return place{q.VHost, fmt.Sprintf("%s%x", policyPrefix, hash[:8])}
}

// changePolicy makes one change at a time, since each has the source match all its queues anew.
func (m *migration) changePolicy(ctx context.Context, q *queue, method string, body []byte) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	return m.source.api.Do(ctx, client.Call{Method: method, Path: client.Path("policies", q.VHost, q.limitPolicy().Name), Body: body})
}

// fixedLimit is the fault of a queue whose limit no policy can raise.
func (m *migration) fixedLimit(q *queue) error {
	own, _ := q.Arguments.Get("x-" + limitKey)
	if limit, set := own.Int(); !set || limit < 0 || limit >= beyondReach || q.isStream() {
		return nil
	}
	return m.cannotRaise(q, errors.New("it is the queue's own x-delivery-limit"))
}

func (m *migration) cannotRaise(q *queue, why error) error {
	if m.RiskDeliveryLimit {
		return nil
	}
	return fmt.Errorf("its delivery limit of %d cannot be raised (%w), so the source would drop or dead-letter a message on its last attempt if this command were killed; "+
		"let consumers drain the queue, or accept that with --risk-delivery-limit", m.source.deliveryLimit(q), why)
}

// raiseLimit lifts a queue's delivery limit, if it has one, for as long as its messages move.
func (m *migration) raiseLimit(ctx context.Context, q *queue) error {
	if q.Type != "quorum" && m.source.deliveryLimit(q) == noLimit {
		return nil
	}
	if err := m.source.readPolicy(ctx, q); err != nil || m.source.deliveryLimit(q) == noLimit {
		return err
	}
	// Only one policy applies to a queue, so this one repeats the keys of the one that it hides.
	body, _ := json.Marshal(struct { // a table always can be
		Pattern    string    `json:"pattern"`
		ApplyTo    string    `json:"apply-to"`
		Priority   int       `json:"priority"`
		Definition api.Table `json:"definition"`
	}{"^" + regexp.QuoteMeta(q.Name) + `\z`, "queues", beyondReach, api.Table(q.Policy.With(limitKey, message.Int64(beyondReach)))})
	if err := m.changePolicy(ctx, q, http.MethodPut, body); client.Status(err)/100 == 4 {
		return m.cannotRaise(q, fmt.Errorf("the source refuses a policy: %w", err))
	} else if err != nil {
		return fmt.Errorf("raising its delivery limit: %w", err)
	}
	before := q.Policy
	q.raised = true
	if err := m.source.readPolicy(ctx, q); err != nil || m.source.deliveryLimit(q) == noLimit {
		return err
	}
	if err := m.restoreLimit(ctx, q); err != nil {
		return err
	}
	q.Policy = before
	return m.cannotRaise(q, errors.New("an operator policy, or one of higher priority, sets it"))
}

// restoreLimit must wait until every message that this command took is acked, or back in the queue.
func (m *migration) restoreLimit(ctx context.Context, q *queue) error {
	err := m.changePolicy(context.WithoutCancel(ctx), q, http.MethodDelete, nil)
	if err != nil && client.Status(err) != http.StatusNotFound {
		return fmt.Errorf("clearing the source's policy '%s': %w", q.limitPolicy().Name, err)
	}
	q.raised = false
	return nil
}

// restoreLimits clears the policies that earlier runs left. One of their connections may
// live on at the source, so a queue with unacked messages keeps its policy.
func (m *migration) restoreLimits(ctx context.Context, queues []*queue) error {
	for _, q := range queues {
		if q.raised && q.fault == nil && q.Unacked == 0 {
			if err := m.restoreLimit(ctx, q); err != nil {
				return err
			}
		}
	}
	return nil
}

// listRaised adds to the report the policies that stay at the source.
func (m *migration) listRaised(queues []*queue) {
	for _, q := range queues {
		if q.raised {
			m.report.Raised = append(m.report.Raised, client.Skipped{Entry: q.limitPolicy().Name,
				Reason: fmt.Sprintf("it lifts the delivery limit of %s; the run that finishes that queue clears it", q)})
		}
	}
}

// readPolicy brings q.Policy up to date. With its figures, RabbitMQ gives a policy that is seconds old.
func (s *source) readPolicy(ctx context.Context, q *queue) error {
	now, err := client.Ask[queue](ctx, s.api, client.Call{Path: client.Path("queues", q.VHost, q.Name), Query: url.Values{"disable_stats": {"true"}}})
	if err != nil {
		return fmt.Errorf("reading its policy at the source: %w", err)
	}
	q.Policy = now.Policy
	return nil
}
