package definitions

import (
	"bufio"
	"io"

	"github.com/segmentio/encoding/json"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/internal/rabbitjson"
)

// The names that clients choose need not be text, and must come back byte for byte.
type (
	queueForm struct {
		Name api.Value `json:"name"`
		rabbitjson.Queue
	}
	exchangeForm struct {
		Name api.Value `json:"name"`
		rabbitjson.Exchange
	}
	bindingForm struct {
		Source          api.Value `json:"source"`
		VHost           string    `json:"vhost,omitempty"`
		Destination     api.Value `json:"destination"`
		DestinationType string    `json:"destination_type"`
		RoutingKey      api.Value `json:"routing_key"`
		Arguments       api.Table `json:"arguments"`
	}
)

func exact(name string) api.Value { return api.Value{Value: message.String(name)} }

// Write writes a file, with an entry a line. With oneVHost it names no vhost, so
// that it can be imported into any.
func Write(w io.Writer, d core.Definitions, oneVHost bool) error {
	out := bufio.NewWriterSize(w, 64<<10)
	format, in := "cluster", func(vhost string) string { return vhost }
	if oneVHost {
		format, in = "single_virtual_host", func(string) string { return "" }
	}
	// The writer keeps its first error for Flush.
	_, _ = out.WriteString(`{"rabbit_version":"` + rabbitjson.CompatibleVersion + `","rabbitmq_version":"` + rabbitjson.CompatibleVersion +
		`","product_name":"warren","rabbitmq_definition_format":"` + format + `"`)
	if !oneVHost {
		writeList(out, "users", d.Users, rabbitjson.ShowUser)
		writeList(out, "vhosts", d.VHosts, rabbitjson.ShowVHost)
		writeList(out, "permissions", d.Grants, rabbitjson.ShowGrant)
		writeList(out, "topic_permissions", d.TopicGrants, rabbitjson.ShowTopicGrant)
		writeList(out, "global_parameters", rabbitjson.GlobalParameters(d.ClusterName), func(p rabbitjson.GlobalParameter) rabbitjson.GlobalParameter { return p })
	}
	writeList(out, "parameters", d.Limits, func(l core.VHostLimits) rabbitjson.Parameter {
		l.VHost = in(l.VHost)
		return rabbitjson.ShowParameter(l)
	})
	writeList(out, "policies", d.Policies, func(p core.Policy) rabbitjson.Policy {
		p.VHost = in(p.VHost)
		return rabbitjson.ShowPolicy(p)
	})
	writeList(out, "queues", d.Queues, func(q core.QueueDefinition) queueForm {
		q.Args = markTimes(q.Args)
		return queueForm{exact(q.Name), rabbitjson.ShowQueue(in(q.VHost), q.QueueSpec, "classic")}
	})
	writeList(out, "exchanges", d.Exchanges, func(x core.ExchangeDefinition) exchangeForm {
		x.Args = markTimes(x.Args)
		return exchangeForm{exact(x.Name), rabbitjson.ShowExchange(in(x.VHost), x.ExchangeSpec)}
	})
	writeList(out, "bindings", d.Bindings, func(b core.Binding) bindingForm {
		return bindingForm{exact(b.Source), in(b.VHost), exact(b.Destination), rabbitjson.DestinationType(b.ToExchange), exact(b.Key), api.Table(markTimes(b.Args))}
	})
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

func writeList[T, F any](out *bufio.Writer, key string, items []T, show func(T) F) {
	_, _ = out.WriteString(",\n\"" + key + `":[`)
	separator := "\n  "
	for _, item := range items {
		line, err := json.Append(append(out.AvailableBuffer(), separator...), new(show(item)), 0)
		if err != nil {
			panic("an entry has no JSON form: " + err.Error())
		}
		if _, err := out.Write(line); err != nil {
			return
		}
		separator = ",\n  "
	}
	_ = out.WriteByte(']')
}
