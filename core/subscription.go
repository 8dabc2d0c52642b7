package core

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// SubscriptionSpec describes a private queue that receives from one exchange.
type SubscriptionSpec struct {
	Name string // made up if empty, and always for a token
	// Exchange is empty for a queue that is only ever sent to by name.
	Exchange string
	Key      string
	Args     message.Table // of the queue
}

// DeclareSubscription makes an exclusive auto-delete queue, binds it, and returns
// its name. It takes the rights that those steps would. A token, which has none
// of them, needs the exchange and key among its targets.
func (s *Session) DeclareSubscription(spec SubscriptionSpec) (string, error) {
	w, c := s.sync(), s.conn
	queue := QueueSpec{Name: spec.Name, Exclusive: true, AutoDelete: true, Args: spec.Args}
	named, check := spec.Name != "", c.check
	if scope := c.identity.scope; scope != nil {
		if err := c.identity.stillValid(); err != nil {
			return "", err
		}
		if spec.Exchange != "" && !hasKey(scope.Consume, spec.Exchange, spec.Key) {
			return "", outOfScope("subscribing to exchange '"+spec.Exchange+"' with key", spec.Key)
		}
		queue.Name, named, check = c.privatePrefix+rand.Text(), false, c.checkUser
	}
	queue.Name = cmp.Or(cleanName(queue.Name), madeUpName())
	q, err := c.declare(w, queue, named, check)
	if err != nil || spec.Exchange == "" {
		return queue.Name, err
	}
	if err = c.bind(w, BindingSpec{Source: spec.Exchange, Destination: queue.Name, Key: spec.Key}, check); err != nil {
		c.vhost.deleteQueueIf(w, q, func() bool { return len(q.consumers) == 0 })
	}
	return queue.Name, err
}

func madeUpName() string { return "amq.gen-" + rand.Text() }

// subscribed reports whether a name is that of one of a token's own subscriptions.
func (c *Connection) subscribed(name string) bool { return strings.HasPrefix(name, c.privatePrefix) }
