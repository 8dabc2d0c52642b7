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
	topicKind
	policyKind
	brokerKind
)

func encodeJSON[T *account | auth.Permissions | *memo | jobRecord | Webhook | TopicGrant | *VHostStatus | brokerRecord](v T) []byte {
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

func numberOf(t message.Table, name string) int64 {
	value, _ := t.Get(name)
	n, _ := value.Int()
	return n
}

func argsOf(t message.Table) message.Table {
	value, _ := t.Get("args")
	args, _ := value.Table()
	return args
}

func (v *vhost) definition() store.Definition {
	return store.Definition{Ref: v.ref(v.id), Kind: vhostKind, Data: named(v.name).Append("status", message.Bytes(encodeJSON(v.status.Load())))}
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
	data := named(q.spec.Name).
		Append("auto-delete", message.Bool(q.spec.AutoDelete)).
		Append("args", message.Nested(q.spec.Args))
	if q.adopted != 0 {
		data = data.Append("adopted", message.Int64(int64(q.adopted)))
	}
	return store.Definition{Ref: q.ref, Kind: queueDefinitionKind, Data: q.appendEras(data)}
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

func (p *policy) definition(v *vhost) store.Definition {
	return store.Definition{Ref: v.ref(p.id), Kind: policyKind, Data: named(p.Name).
		Append("pattern", message.String(p.Pattern)).
		Append("apply-to", message.String(p.ApplyTo)).
		Append("priority", message.Int64(int64(p.Priority))).
		Append("args", message.Nested(p.Definition))}
}

func storedPolicy(v *vhost, t message.Table) Policy {
	return Policy{v.name, textOf(t, "name"), textOf(t, "pattern"), textOf(t, "apply-to"), int(numberOf(t, "priority")), argsOf(t)}
}

// brokerRecord is what is stored about the broker as a whole.
type brokerRecord struct {
	ClusterName string `json:"cluster_name,omitempty"`
	// UserDeleted keeps the default user from coming back when the last one has gone.
	UserDeleted bool `json:"user_deleted,omitempty"`

	id store.ID
}

// storeRecord needs Broker.mu.
func (b *Broker) storeRecord(w *work) {
	if b.record.id == 0 {
		b.record.id = b.newID()
	}
	w.records.Define(store.Definition{Ref: store.Ref{ID: b.record.id}, Kind: brokerKind, Data: encodeJSON(b.record)})
}
