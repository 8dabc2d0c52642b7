package core

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

// SubscriptionSpec describes a private queue that receives from one exchange.
type SubscriptionSpec struct {
	Name string // made up if empty, and always for a token
	// Exchange is empty for a queue that is only ever sent to by name.
	Exchange string
	Key      string
	MoreKeys []string      // bound as well
	Args     message.Table // of the queue
}

// DeclareSubscription makes an exclusive auto-delete queue, binds it, and returns
// its name. It takes the rights that those steps would. A token, which has none
// of them, needs the exchange and key among its targets.
func (s *Session) DeclareSubscription(spec SubscriptionSpec) (string, error) {
	w, c := s.sync(), s.conn
	queue := QueueSpec{Name: spec.Name, Exclusive: true, AutoDelete: true, Args: spec.Args}
	keys := append([]string{spec.Key}, spec.MoreKeys...)
	named, check := spec.Name != "", c.check
	if scope := c.identity.scope; scope != nil {
		if err := c.identity.stillValid(); err != nil {
			return "", err
		}
		for _, key := range keys {
			if spec.Exchange != "" && !hasKey(scope.Consume, spec.Exchange, key) {
				return "", outOfScope("subscribing to exchange '"+spec.Exchange+"' with key", key)
			}
		}
		queue.Name, named, check = c.privatePrefix+rand.Text(), false, c.checkUser
	}
	queue.Name = cmp.Or(cleanName(queue.Name), madeUpName())
	q, err := c.declare(w, queue, named, check)
	if err != nil || spec.Exchange == "" {
		return queue.Name, err
	}
	for _, key := range keys {
		if err := c.bind(w, BindingSpec{Source: spec.Exchange, Destination: queue.Name, Key: key}, check); err != nil {
			c.vhost.deleteQueueIf(w, q, func() bool { return len(q.consumers) == 0 })
			return "", err
		}
	}
	return queue.Name, nil
}

// Departed returns how many messages have ever left a subscription's queue. Its
// one consumer, by counting its own, learns whether any were dropped.
func (s *Session) Departed(queueName string) uint64 {
	w, q := s.sync(), s.conn.vhost.queue(queueName)
	if q == nil || q.owner != s.conn {
		return 0
	}
	q.mu.Lock()
	defer w.unlockUpdated(q)
	return uint64(q.lastSeq) - uint64(q.depth()+q.scheduled()+q.out)
}

// CheckBinding says whether an exchange exists and may be bound to a queue, which need not yet.
func (s *Session) CheckBinding(exchange, queue string) error {
	c := s.conn
	return firstError(c.check(auth.Write, c.vhost.queueNamed(queue)), c.check(auth.Read, c.vhost.exchangeNamed(exchange)), s.CheckExchange(exchange))
}

const madeUpPrefix = "amq.gen-"

func madeUpName() string { return madeUpPrefix + rand.Text() }

func isMadeUp(name string) bool { return strings.HasPrefix(name, madeUpPrefix) }

// subscribed reports whether a name is that of one of a token's own subscriptions.
func (c *Connection) subscribed(name string) bool { return strings.HasPrefix(name, c.privatePrefix) }
