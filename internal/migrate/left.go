package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/amqp/wire"
)

// figuresLag is twice the interval at which RabbitMQ collects figures, and a little more.
const figuresLag = 11 * time.Second

// recount finds what the source still holds. Only the management API counts unacked
// messages, and for some seconds it shows those that this command held.
func (m *migration) recount(ctx context.Context, queues []*queue) error {
	byPlace := make(map[place]*queue, len(queues))
	for _, q := range queues {
		byPlace[q.place] = q
	}
	for settled, first := time.Now().Add(figuresLag), true; ; first = false {
		listed, err := m.source.queues(ctx, m.VHost)
		if err != nil {
			return fmt.Errorf("listing the source's queues: %w", err)
		}
		inDoubt := false
		for _, now := range listed {
			if q := byPlace[now.place]; q != nil {
				q.Unacked, q.Delayed = now.Unacked, now.Delayed
				inDoubt = inDoubt || !q.isStream() && q.Unacked+q.Consumers > 0
			}
		}
		if !inDoubt || m.source.Warren != "" || time.Now().After(settled) {
			return m.forEach(ctx, queues, (*worker).count)
		}
		if first {
			m.progress.note("waiting for the source to count its unacked messages")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// listLeft adds to the report each queue that has, or would have, messages left, and why.
func (m *migration) listLeft(queues []*queue) {
	inShut := map[string]int{}
	for _, q := range queues {
		if _, shut := errors.AsType[shutOut](q.fault); shut {
			inShut[q.VHost] += q.Ready + q.Unacked
		} else if reasons := m.whyLeft(q); reasons != nil {
			m.report.left(q.String(), strings.Join(reasons, ". "))
		}
	}
	for _, vhost := range slices.Sorted(maps.Keys(inShut)) {
		m.report.left(fmt.Sprintf("vhost '%s'", vhost), fmt.Sprintf("about %s, as the source refuses the connection: %v. %s",
			plural(inShut[vhost], "message"), m.shut[vhost], m.howToPermit(vhost)))
	}
}

func (m *migration) whyLeft(q *queue) (reasons []string) {
	say := func(format string, n int, noun string) {
		reasons = append(reasons, fmt.Sprintf(format, plural(n, noun)))
	}
	if q.fault != nil {
		reasons = append(reasons, fmt.Sprintf("%s not moved: %v", plural(q.Ready, "message"), q.fault))
		if refusedWith(q.fault, wire.AccessRefused) {
			reasons = append(reasons, m.howToPermit(q.VHost))
		}
	}
	if q.isStream() {
		return reasons
	}
	if q.Ready > 0 && q.fault == nil && !m.DryRun {
		say("%s ready, having arrived meanwhile or being kept for a single active consumer: stop its publishers and consumers, and run this again", q.Ready, "message")
	}
	if q.Unacked > 0 {
		say("%s held unacked by clients, as Celery's workers hold tasks with a countdown: stop them, which gives the messages back, and run this again", q.Unacked, "message")
	} else if q.Consumers > 0 {
		say("%s still connected, and may hold or take messages: stop them and run this again", q.Consumers, "consumer")
	}
	if q.Delayed > 0 {
		say("%s not due yet: run this again when they are", q.Delayed, "message")
	}
	return reasons
}

func (m *migration) howToPermit(vhost string) string {
	quoted := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	return fmt.Sprintf("If the login lacks read permission, run `rabbitmqctl set_permissions -p %s %s '.*' '.*' '.*'` and then this again",
		quoted(vhost), quoted(m.source.amqp.login.Username()))
}
