package core

import (
	"encoding/binary"
	"strconv"

	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// inspected are the properties that can ask something of the broker.
const inspected = message.Headers | message.Priority | message.ReplyTo | message.Expiration | message.UserID

const groupHeader = "x-group-id"

// inspect checks what a client's message asks for, and notes it in p and w.keys.
func (s *Session) inspect(w *work, p *publication) error {
	props := p.msg.Properties()
	p.priority = props.Priority()
	if id, ok := props.Text(message.UserID); ok && string(id) != s.conn.identity.Name && !s.conn.identity.mayImpersonate() {
		return refuse(ErrPrecondition, "user_id property set to '%s' but authenticated user was '%s'", id, s.conn.identity.Name)
	}
	lifetime, err := lifetimeOf(props)
	if err != nil {
		return err
	}
	traits := store.Traits{Lifetime: lifetime}
	hidden := false
	for name, value := range props.Headers().All() {
		var err error
		switch string(name) {
		case "CC", "BCC":
			hidden = hidden || len(name) == len("BCC")
			err = w.addKeys(value)
		case "x-deliver-after":
			var wait int64
			wait, err = signedMillis(value)
			p.due = max(p.due, dueAfter(w.now(), wait))
		case "x-deliver-at":
			var at int64
			at, err = signedMillis(value)
			p.due = max(p.due, at)
		case groupHeader:
			traits.Group, err = groupOf(value)
		case dedupHeader:
			_, err = keyText(value)
		}
		if err != nil {
			return refuse(ErrPrecondition, "invalid header '%s': %v", name, err)
		}
	}
	p.traits = w.share(traits)

	replyTo, _ := props.Text(message.ReplyTo)
	direct := string(replyTo) == ReplyQueue
	if direct {
		var err error
		if props, err = s.withReplyAddress(props); err != nil {
			return err
		}
	}
	if hidden {
		props = props.WithHeaders(props.Headers().Without("BCC"))
	}
	if direct || hidden {
		p.msg = p.msg.WithProperties(props)
	}
	return nil
}

// lifetimeOf reads the expiration property as a Traits.Lifetime.
func lifetimeOf(props message.Properties) (int64, error) {
	text, ok := props.Text(message.Expiration)
	if !ok {
		return 0, nil
	}
	ttl, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || ttl < 0 {
		return 0, refuse(ErrPrecondition, "invalid expiration '%s': want a whole number of milliseconds, 0 or more", brief(string(text)))
	}
	return min(ttl, longestTime) + 1, nil
}

// share returns traits as an entry holds them; a run of like messages shares one copy.
func (w *work) share(traits store.Traits) *store.Traits {
	if traits == (store.Traits{}) {
		return nil
	}
	if w.traits == nil || *w.traits != traits {
		w.traits = new(traits)
	}
	return w.traits
}

// addKeys notes the routing keys of a CC or BCC header.
func (w *work) addKeys(header message.Value) error {
	values, ok := header.Array()
	if !ok {
		return unwanted(header, "an array of routing keys")
	}
	for value := range values {
		if key, ok := value.Text(); ok && len(key) <= message.MaxShortString {
			w.keys = append(w.keys, key)
		}
	}
	return nil
}

// groupOf digests an ordering key. Should two keys collide, their messages are
// only kept in more order than was asked for.
func groupOf(header message.Value) (uint64, error) {
	text, err := keyText(header)
	if err != nil || len(text) == 0 {
		return 0, err
	}
	sum := digest(text)
	return binary.LittleEndian.Uint64(sum[:]) | 1, nil
}

// forward makes the publication of a message that the broker itself moves on. It
// keeps its place in its group, but is not delayed or deduplicated again.
func (w *work) forward(m message.Message, traits store.Traits) publication {
	props := m.Properties()
	if header, ok := props.Headers().Get(groupHeader); ok {
		traits.Group, _ = groupOf(header) // checked when it was published
	}
	return publication{
		msg: m, traits: w.share(traits), size: uint32(len(m.Body())),
		priority: props.Priority(), persistent: props.Persistent(), forwarded: true,
	}
}
