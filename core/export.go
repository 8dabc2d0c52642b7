package core

import (
	"slices"
	"strings"
)

// Definitions are all that a broker has but messages and connections.
type Definitions struct {
	ClusterName string
	Users       []UserSpec
	Passwords   map[string]string // by user, in place of its hash; never exported
	VHosts      []VHostSpec
	Limits      []VHostLimits
	Grants      []Grant
	TopicGrants []TopicGrant
	Policies    []Policy
	Exchanges   []ExchangeDefinition
	Queues      []QueueDefinition
	Bindings    []Binding
}

// VHostLimits are the limits of one vhost.
type VHostLimits struct {
	VHost string
	Limits
}

// ExchangeDefinition is an exchange and its vhost.
type ExchangeDefinition struct {
	VHost string
	ExchangeSpec
}

// QueueDefinition is a queue and its vhost.
type QueueDefinition struct {
	VHost string
	QueueSpec
}

// Export returns what is inside one vhost or, for "", everything. It leaves out
// exclusive queues and the exchanges that every vhost has.
func (b *Broker) Export(vhost string) (d Definitions) {
	hasVHost, hasUser := make(map[string]bool), make(map[string]bool)
	for _, v := range b.vhostsNamed(vhost) {
		status := v.status.Load()
		if hasVHost[v.name] = true; vhost == "" {
			d.VHosts = append(d.VHosts, status.VHostSpec)
		}
		if status.Limits != (Limits{}) {
			d.Limits = append(d.Limits, VHostLimits{v.name, status.Limits})
		}
		d.Policies = append(d.Policies, b.Policies(v.name)...)
		v.export(&d)
	}
	if vhost != "" {
		return d
	}
	d.ClusterName, d.Users = b.ClusterName(), b.Users()
	for _, u := range d.Users {
		hasUser[u.Name] = true
	}
	// Users and vhosts may have come meanwhile.
	d.Grants = slices.DeleteFunc(b.Grants(), func(g Grant) bool { return !hasUser[g.User] || !hasVHost[g.VHost] })
	d.TopicGrants = slices.DeleteFunc(b.TopicGrants(), func(g TopicGrant) bool { return !hasUser[g.User] || !hasVHost[g.VHost] })
	return d
}

// export keeps no binding whose ends it has not, so that the result always imports.
func (v *vhost) export(d *Definitions) {
	exchanges, queues := make(map[string]bool), make(map[string]bool)
	for _, x := range v.broker.Exchanges(v.name) {
		if exchanges[x.Name] = true; x.Name != "" && !strings.HasPrefix(x.Name, "amq.") {
			d.Exchanges = append(d.Exchanges, ExchangeDefinition{v.name, x.ExchangeSpec})
		}
	}
	for _, h := range v.sortedQueues() {
		if spec := h.q.spec; !spec.Exclusive {
			queues[spec.Name], d.Queues = true, append(d.Queues, QueueDefinition{v.name, spec})
		}
	}
	d.Bindings = append(d.Bindings, slices.DeleteFunc(v.broker.Bindings(v.name), func(b Binding) bool {
		return !exchanges[b.Source] || b.ToExchange && !exchanges[b.Destination] || !b.ToExchange && !queues[b.Destination]
	})...)
}
