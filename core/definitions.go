package core

import (
	"encoding/json"

	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/core/store"
)

// The kinds of stored definition. Those of the topology are field tables, because
// the names and arguments that clients choose need not be text. The others are JSON.
const (
	vhostKind store.Kind = iota + 1
	userKind
	grantKind
	exchangeKind
	queueDefinitionKind
	bindingKind
	groupKind
	memoKind
	jobKind
	webhookKind
)

func encodeJSON[T *account | auth.Permissions | *memo | jobRecord | Webhook](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types always encode
	}
	return data
}

func named(name string) message.Table {
	return message.Table(nil).Append("name", message.String(name))
}

func flagOf(t message.Table, name string) bool {
	value, _ := t.Get(name)
	on, _ := value.Bool()
	return on
}

func argsOf(t message.Table) message.Table {
	value, _ := t.Get("args")
	args, _ := value.Table()
	return args
}

func (v *vhost) definition() store.Definition {
	return store.Definition{Ref: v.ref(v.id), Kind: vhostKind, Data: named(v.name)}
}

func (x *exchange) definition() store.Definition {
	return store.Definition{Ref: x.ref, Kind: exchangeKind, Data: named(x.spec.Name).
		Append("kind", message.String(x.spec.Kind)).
		Append("auto-delete", message.Bool(x.spec.AutoDelete)).
		Append("internal", message.Bool(x.spec.Internal)).
		Append("args", message.Nested(x.spec.Args))}
}

func storedExchange(t message.Table) ExchangeSpec {
	return ExchangeSpec{textOf(t, "name"), textOf(t, "kind"), true, flagOf(t, "auto-delete"), flagOf(t, "internal"), argsOf(t)}
}

func (q *queue) definition() store.Definition {
	return store.Definition{Ref: q.ref, Kind: queueDefinitionKind, Data: named(q.spec.Name).
		Append("auto-delete", message.Bool(q.spec.AutoDelete)).
		Append("args", message.Nested(q.spec.Args))}
}

func storedQueue(t message.Table) QueueSpec {
	return QueueSpec{Name: textOf(t, "name"), Durable: true, AutoDelete: flagOf(t, "auto-delete"), Args: argsOf(t)}
}

func (b *binding) definition() store.Definition {
	target, _ := b.Target.stored()
	return store.Definition{
		Ref:   store.Ref{VHost: b.source.ref.VHost, ID: b.id},
		Kind:  bindingKind,
		Needs: [2]store.ID{b.source.ref.ID, target},
		Data:  named(b.Key).Append("args", message.Nested(b.Args)),
	}
}

func (q *queue) groupDefinition(group string) store.Definition {
	return store.Definition{Ref: q.ref, Kind: groupKind, Needs: [2]store.ID{q.source.ref.ID}, Data: named(group)}
}
