package core

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/store"
)

// Webhook is a standing order to push a queue's messages to a URL. The core keeps
// it and guards it; the HTTP front end carries it out.
type Webhook struct {
	Name        string        `json:"name"`
	Queue       string        `json:"queue"`
	URL         string        `json:"url"`
	Concurrency int           `json:"concurrency"`
	Timeout     time.Duration `json:"timeout"`
	Secret      string        `json:"secret"`

	// The broker sets these.
	VHost         string   `json:"-"`
	Creator       string   `json:"creator"`
	CreatorSerial store.ID `json:"creator_serial,omitempty"`

	id store.ID
}

// webhookBytes is about what a webhook's worker takes, even while it is paused.
const webhookBytes = 16 << 10

func (h *Webhook) footprint() int64 {
	return int64(webhookBytes + textCopies*(len(h.Name)+len(h.Queue)+len(h.URL)))
}

// addWebhook and removeWebhook need vhost.mu.
func (v *vhost) addWebhook(hook Webhook) {
	v.removeWebhook(hook.Name)
	v.webhooks[hook.Name] = hook
	v.topology().used.Add(hook.footprint())
}

func (v *vhost) removeWebhook(name string) {
	if hook, ok := v.webhooks[name]; ok {
		delete(v.webhooks, name)
		v.topology().used.Add(-hook.footprint())
	}
}

func (c *Connection) mayHook(queue string) error {
	r := c.vhost.queueNamed(queue)
	return firstError(c.check(auth.Configure, r), c.check(auth.Read, r))
}

// PutWebhook creates or replaces a webhook, and returns it as stored. That takes
// the rights to configure and read its queue, and that of the one it replaces.
func (s *Session) PutWebhook(hook Webhook) (Webhook, error) {
	w, c, v := s.sync(), s.conn, s.conn.vhost
	if err := firstError(checkTextName("webhook", hook.Name), checkTextName("queue", hook.Queue), c.mayHook(hook.Queue)); err != nil {
		return Webhook{}, err
	}
	id, err := s.lockWebhook(hook.Name)
	if err != nil {
		return Webhook{}, err
	}
	defer v.mu.Unlock()
	q, err := c.findQueue(hook.Queue)
	if err != nil {
		return Webhook{}, err
	}
	if q.stream != nil {
		return Webhook{}, refuse(ErrPrecondition, "a webhook needs a queue, and %s is a stream", q.resource())
	}
	if hook.id = id; id == 0 {
		if err := v.topology().checkRoom(); err != nil {
			return Webhook{}, err
		}
		hook.id = v.broker.newID()
	}
	hook.VHost, hook.Creator, hook.CreatorSerial = v.name, c.identity.Name, c.identity.account.Serial
	v.addWebhook(hook)
	w.records.Define(store.Definition{Ref: v.ref(hook.id), Kind: webhookKind, Data: encodeJSON(hook)})
	w.commit()
	return hook, nil
}

// Webhook returns a webhook to someone who could replace it.
func (s *Session) Webhook(name string) (Webhook, error) {
	v := s.conn.vhost
	v.mu.RLock()
	hook, ok := v.webhooks[name]
	v.mu.RUnlock()
	if !ok {
		return Webhook{}, resource{"webhook", name, v.name}.missing()
	}
	if err := s.conn.mayHook(hook.Queue); err != nil {
		return Webhook{}, err
	}
	return hook, nil
}

// Webhooks returns, by name, those of the vhost that the session could replace.
func (s *Session) Webhooks() ([]Webhook, error) {
	if s.conn.identity.Scoped() {
		return nil, refuse(ErrAccessRefused, "a token cannot list webhooks")
	}
	v := s.conn.vhost
	v.mu.RLock()
	all := slices.Collect(maps.Values(v.webhooks))
	v.mu.RUnlock()
	slices.SortFunc(all, func(a, b Webhook) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(hook Webhook) bool { return s.conn.mayHook(hook.Queue) != nil }), nil
}

// lockWebhook locks vhost.mu, unless there is a webhook of this name that the session
// may not change. It returns that webhook's id, or 0 if there is none.
func (s *Session) lockWebhook(name string) (store.ID, error) {
	for v := s.conn.vhost; ; v.mu.Unlock() {
		hook, err := s.Webhook(name)
		if unlessMissing(err) != nil {
			return 0, err
		}
		if v.mu.Lock(); v.webhooks[name] == hook {
			return hook.id, nil
		}
	}
}

// DeleteWebhook removes a webhook, if it exists.
func (s *Session) DeleteWebhook(name string) error {
	w, v := s.sync(), s.conn.vhost
	id, err := s.lockWebhook(name)
	if err != nil {
		return err
	}
	defer v.mu.Unlock()
	if id != 0 {
		v.removeWebhook(name)
		w.records.Drop(v.ref(id))
		w.commit()
	}
	return nil
}

// Webhooks lists those of every vhost.
func (b *Broker) Webhooks() (all []Webhook) {
	for _, v := range b.allVHosts() {
		v.mu.RLock()
		for _, hook := range v.webhooks {
			all = append(all, hook)
		}
		v.mu.RUnlock()
	}
	return all
}

// ConnectWebhook enters a webhook's vhost as its creator, with the rights that
// user has now.
func (b *Broker) ConnectWebhook(hook Webhook) (*Connection, error) {
	id := b.identify(hook.Creator)
	if id.user == nil || id.account.Serial != hook.CreatorSerial {
		return nil, refuse(ErrAccessRefused, "its creator '%s' was deleted: put the webhook again to run it as another user", hook.Creator)
	}
	c, err := b.Connect(id, hook.VHost)
	if err != nil {
		return nil, err
	}
	c.vhost.mu.RLock()
	defer c.vhost.mu.RUnlock()
	if c.vhost.webhooks[hook.Name] != hook { // its vhost may have been made anew
		return nil, resource{"webhook", hook.Name, hook.VHost}.missing()
	}
	return c, nil
}

func (v *vhost) restoreWebhook(d store.Definition) error {
	hook := Webhook{id: d.ID, VHost: v.name}
	err := json.Unmarshal(d.Data, &hook)
	v.addWebhook(hook)
	return err
}
