package metrics

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrenmq/warren/core"
)

var roles = []string{"single", "leader", "follower", "learner", "candidate"}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (c *collector) collectNode(out sink, broker *core.Broker) {
	node := c.Node()
	var cluster Cluster
	if c.Cluster != nil {
		cluster = c.Cluster()
		out.gauge("warren_cluster_lag_batches", "Batches of the log by which this node trails the leader.", float64(node.Lag))
		out.gauge("warren_cluster_term", "The Raft term, which rises with each election.", float64(cluster.Term))
		out.gauge("warren_cluster_quorum_critical", "1 if the cluster would stop without this node.", oneIf(node.QuorumCritical))
	} else if broker != nil {
		cluster.Name = broker.ClusterName()
	}
	for _, role := range roles {
		out.put(prometheus.GaugeValue, "warren_node_role", "1 for the role that this node has.", oneIf(node.Role == role), prometheus.Labels{"role": role})
	}
	out.gauge("warren_broker_active", "1 if the queues are served by this node.", oneIf(broker != nil))
	out.gauge("rabbitmq_unreachable_cluster_peers_count", "Other nodes that this one cannot reach.", float64(cluster.Unreachable))

	// RabbitMQ gives these no type.
	out.put(prometheus.UntypedValue, "rabbitmq_identity_info", "The names of this node and its cluster.", 1, prometheus.Labels{
		"rabbitmq_node": node.Name, "rabbitmq_cluster": cmp.Or(cluster.Name, node.Name), "rabbitmq_endpoint": string(c.endpoint),
	})
	out.put(prometheus.UntypedValue, "rabbitmq_build_info", "The version of warren.", 1, prometheus.Labels{"rabbitmq_version": c.Version, "product": "warren"})
	out.put(prometheus.UntypedValue, "rabbitmq_alarms_memory_used_watermark", "1 while publishers are blocked for memory.", oneIf(node.MemAlarm), nil)
	out.put(prometheus.UntypedValue, "rabbitmq_alarms_free_disk_space_watermark", "1 while publishers are blocked for disk space.", oneIf(node.DiskAlarm), nil)

	out.gauge("rabbitmq_erlang_uptime_seconds", "Time since the node started.", node.Uptime.Seconds())
	out.gauge("rabbitmq_process_resident_memory_bytes", "Memory in use.", float64(node.MemUsed))
	out.gauge("rabbitmq_resident_memory_limit_bytes", "The setting memory-limit.", float64(node.MemLimit))
	out.gauge("rabbitmq_disk_space_available_bytes", "Free space on the data directory's disk.", float64(node.DiskFree))
	out.gauge("rabbitmq_disk_space_available_limit_bytes", "The setting min-free-disk.", float64(node.DiskFreeLimit))
	out.gauge("rabbitmq_process_open_fds", "Descriptors that clients' connections hold.", float64(node.FDUsed))
	out.gauge("rabbitmq_process_max_fds", "The most connections, which the descriptor limit sets by default.", float64(node.FDTotal))
}
