package amqp

import (
	"cmp"
	"os"
	"runtime"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

// compatibleVersion is the RabbitMQ release whose behaviour warren follows.
const compatibleVersion = "4.2.5"

var capabilities = []string{
	"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
	"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
}

// startFrame encodes connection.start. Clients choose their behaviour by product
// and version, so those are RabbitMQ's; the other properties say who is speaking.
func startFrame(version, mechanisms string) []byte {
	var able message.Table
	for _, name := range capabilities {
		able = able.Append(name, message.Bool(true))
	}
	host, _ := os.Hostname()
	properties := message.Table(nil).
		Append("capabilities", message.Nested(able)).
		Append("product", message.String("RabbitMQ")).
		Append("version", message.String(compatibleVersion)).
		Append("warren_version", message.String(cmp.Or(version, "unknown"))).
		Append("platform", message.String("warren on "+runtime.Version())).
		Append("cluster_name", message.String("warren@"+cmp.Or(host, "localhost"))).
		Append("copyright", message.String("Copyright the warren authors")).
		Append("information", message.String("This is warren, a RabbitMQ-compatible broker. Licensed under Apache-2.0."))
	return wire.ConnectionStart{VersionMinor: 9, ServerProperties: properties, Mechanisms: mechanisms, Locales: "en_US"}.Append(nil, 0)
}
