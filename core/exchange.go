package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/route"
	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

const alternateArg = "alternate-exchange"

// ExchangeSpec describes an exchange as it is declared.
type ExchangeSpec struct {
	Name       string
	Kind       string
	Durable    bool
	AutoDelete bool
	Internal   bool
	Args       message.Table
}

// exchange is guarded by vhost.mu. The default exchange has no index.
type exchange struct {
	ref                          store.Ref
	spec                         ExchangeSpec
	defined                      journal.Mark
	matching                     string // the kind of its index
	index                        route.Index[destination]
	declaredAlternate, alternate *string // by its arguments, and with its policy
	policy                       *policy
	meter                        meter
	delayed                      *queue // holds the messages of a delayed-message exchange

	bindings map[bindingKey]*binding
	listing  listing[BindingSpec] // of those
	inbound  bindingSet
	census   *census // that counts it and its bindings
}

func (v *vhost) exchange(name string) *exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.exchanges[name]
}

func (x *exchange) keyOnly() bool { return x.index == nil || x.delayed == nil && x.index.KeyOnly() }

// readsAllKeys reports whether CC and BCC keys can add to what it matches.
func (x *exchange) readsAllKeys() bool {
	return x.index == nil || x.matching == "direct" || x.matching == "topic"
}

var errDefaultExchange = refuse(ErrAccessRefused, "operation not permitted on the default exchange")

// DeclareExchange creates an exchange, or checks that the existing one is the same.
func (s *Session) DeclareExchange(spec ExchangeSpec) error {
	w, v := s.sync(), s.conn.vhost
	if spec.Name = cleanName(spec.Name); spec.Name == "" {
		return errDefaultExchange
	}
	r := v.exchangeNamed(spec.Name)
	if err := s.conn.check(auth.Configure, r); err != nil {
		return err
	}
	spec.Args = slices.Clone(spec.Args)
	x, err := v.newExchange(v.broker.newID(), spec)
	if err != nil {
		return err
	}
	existing := v.exchange(spec.Name)
	if existing == nil {
		if existing, err = s.conn.createExchange(w, x); err != nil {
			return err
		}
	}
	w.mark = max(w.mark, existing.defined)
	return existing.spec.equivalent(r, spec)
}

// createExchange adds x and returns it, or another that has taken its name meanwhile.
func (c *Connection) createExchange(w *work, x *exchange) (*exchange, error) {
	v := c.vhost
	if err := firstError(checkNewName("exchange", x.spec.Name), c.mayForward(v.exchangeNamed(x.spec.Name), x.alternate)); err != nil {
		return nil, err
	}
	p, err := v.matchAndLock(x.choose, editLock{v})
	defer v.endEdit(w)
	if existing := v.exchanges[x.spec.Name]; existing != nil {
		return existing, nil
	}
	if err := firstError(err, v.checkRoomToAdd()); err != nil {
		return nil, err
	}
	x.begin(w, p)
	x.defined = w.commit()
	v.installExchange(x)
	return x, nil
}

// begin gives a new exchange its policy, and records it.
func (x *exchange) begin(w *work, p *policy) {
	if x.follow(p); x.spec.Durable {
		w.records.Define(x.definition())
	}
}

// mayForward checks the right to have the broker move messages from r to an exchange.
func (c *Connection) mayForward(r resource, exchange *string) error {
	if exchange == nil {
		return nil
	}
	if err := c.check(auth.Read, r); err != nil {
		return err
	}
	return c.check(auth.Write, c.vhost.exchangeNamed(*exchange))
}

// installExchange needs vhost.mu.
func (v *vhost) installExchange(x *exchange) {
	v.exchanges[x.spec.Name] = x
	x.census.used.Add(x.footprint())
}

// addExchange is for a vhost that nobody can reach yet.
func (v *vhost) addExchange(id store.ID, spec ExchangeSpec) (*exchange, error) {
	x, err := v.newExchange(id, spec)
	if err == nil {
		v.installExchange(x)
	}
	return x, err
}

func (v *vhost) newExchange(id store.ID, spec ExchangeSpec) (*exchange, error) {
	r := v.exchangeNamed(spec.Name)
	x := &exchange{ref: v.ref(id), spec: spec, matching: spec.Kind, census: v.topology()}
	if value, ok := spec.Args.Get(alternateArg); ok {
		alternate, err := nameValue(value)
		if err != nil {
			return nil, r.invalid(alternateArg, err)
		}
		x.declaredAlternate, x.alternate = &alternate, &alternate
	}
	if spec.Kind == delayedKind {
		value, _ := spec.Args.Get(delayedTypeArg)
		matching, _ := value.Text()
		x.matching, x.delayed = string(matching), v.newRelay(x)
	}
	var err error
	switch x.index, err = route.New[destination](x.matching, spec.Args); {
	case err == nil:
		return x, nil
	case !errors.Is(err, route.ErrUnknownKind):
		return nil, refuse(ErrPrecondition, "invalid arguments for %s: %v", r, err)
	case x.delayed != nil:
		return nil, r.invalid(delayedTypeArg, fmt.Errorf("got '%s', want direct, fanout, topic, headers or x-consistent-hash", x.matching))
	}
	return nil, refuse(ErrPrecondition, "unknown exchange type '%s'", spec.Kind)
}

func (spec ExchangeSpec) equivalent(r resource, received ExchangeSpec) error {
	if received.Kind != spec.Kind {
		return r.inequivalent("type", "'"+received.Kind+"'", "'"+spec.Kind+"'")
	}
	err := firstError(
		r.sameFlag("durable", received.Durable, spec.Durable),
		r.sameFlag("auto_delete", received.AutoDelete, spec.AutoDelete),
		r.sameFlag("internal", received.Internal, spec.Internal),
		r.sameArg(alternateArg, received.Args, spec.Args),
	)
	if err == nil && spec.Kind == delayedKind {
		return r.sameArg(delayedTypeArg, received.Args, spec.Args)
	}
	return err
}

// CheckExchange says whether an exchange exists.
func (s *Session) CheckExchange(name string) error {
	s.sync()
	v := s.conn.vhost
	if name = cleanName(name); name == "" {
		return errDefaultExchange
	}
	if v.exchange(name) == nil {
		return v.exchangeNamed(name).missing()
	}
	return nil
}
