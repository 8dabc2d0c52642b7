package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/client"
)

// builtIn are the plugins whose work warren does, or that serve only RabbitMQ's own workings.
var builtIn = []string{
	"management", "management_agent", "web_dispatch", "prometheus", "stomp", "web_stomp", "consistent_hash_exchange",
	"delayed_message_exchange", "auth_mechanism_ssl", "auth_backend_cache", "top",
}

// listUnsupported adds to the report what a definitions file does not show.
func (m *migration) listUnsupported(ctx context.Context, queues []*queue) error {
	plugins := map[string]bool{}
	err := client.Each(ctx, m.source.api, listOf("nodes", "", "name,enabled_plugins"), func(node struct {
		Plugins []string `json:"enabled_plugins"`
	}) error {
		for _, name := range node.Plugins {
			plugins[name] = true
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the source's plugins: %w", err)
	}
	if len(plugins) == 0 && m.source.Warren == "" {
		m.report.uncarried("plugins", "the source does not say which are enabled, as it has just started or collects no figures; see `rabbitmq-plugins list --enabled`")
	}
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		if !slices.Contains(builtIn, strings.TrimPrefix(name, "rabbitmq_")) {
			m.report.uncarried("plugin "+name, "warren has no such plugin")
		}
	}
	for _, q := range queues {
		if q.Exclusive {
			m.report.uncarried("exclusive "+q.String(), "it and its messages belong to one connection, whose client declares it anew")
		}
	}
	if err := client.Each(ctx, m.source.api, listOf("exchanges", m.VHost, "vhost,name,type,messages_delayed"), m.judgeExchange); err != nil {
		return fmt.Errorf("listing the source's exchanges: %w", err)
	}
	return nil
}

type exchange struct {
	VHost, Name, Type string
	Delayed           *int `json:"messages_delayed"`
}

func (m *migration) judgeExchange(e exchange) error {
	what := fmt.Sprintf("exchange '%s' in vhost '%s'", e.Name, e.VHost)
	const unreadable = "no client can read them; keep the source running until they are due, and run this again"
	switch {
	case e.Type == "x-consistent-hash" && m.source.Warren == "":
		m.report.uncarried("the hash ring of "+what, "warren hashes differently, so a key may go to another queue than before")
	case e.Type == "x-delayed-message" && e.Delayed == nil:
		m.report.uncarried("any messages waiting inside "+what, unreadable)
	case e.Type == "x-delayed-message" && *e.Delayed > 0:
		m.report.uncarried(plural(*e.Delayed, "message")+" waiting inside "+what, unreadable)
	}
	return nil
}
