package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/internal/client"
)

type statusCmd struct {
	noun
	JSON bool `env:"-" help:"Print the management API's overview, with its nodes."`
}

type brokerStatus struct {
	Version    string                                                            `json:"warren_version"`
	Cluster    string                                                            `json:"cluster_name"`
	Objects    struct{ Queues, Exchanges, Connections, Channels, Consumers int } `json:"object_totals"`
	Messages   object                                                            `json:"queue_totals"`
	Traffic    object                                                            `json:"message_stats"`
	Unattended int                                                               `json:"unattended_queues"`
	Blocked    int                                                               `json:"blocked_connections"`
	Alarms     []string
	Listeners  []struct {
		Protocol string
		Port     int
	}
	Nodes []nodeStatus
}

type nodeStatus struct {
	Name, Role string
	Running    bool
	Uptime     int64  // in milliseconds
	MemUsed    uint64 `json:"mem_used"`
	MemLimit   uint64 `json:"mem_limit"`
	DiskFree   int64  `json:"disk_free"`
}

func (c *statusCmd) Run(a *admin) error {
	overview, err := a.fetch("status", "overview")
	if err != nil {
		return err
	}
	// Only the monitoring role sees the nodes.
	overview["nodes"], err = client.Ask[json.RawMessage](context.Background(), a.broker, client.Call{Path: client.Path("nodes")})
	if err != nil && client.Status(err) != http.StatusUnauthorized {
		return err
	}
	if c.JSON {
		return printIndented(encode(overview))
	}
	var s brokerStatus
	if err := json.Unmarshal(encode(overview), &s); err != nil {
		return fmt.Errorf("reading the broker's overview: %w", err)
	}
	return s.print(os.Stdout)
}

func (s brokerStatus) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(label, text string) { fmt.Fprintf(table, "%s\t%s\n", label, client.Visible(text)) }
	count := func(field string) string { return cmp.Or(string(s.Messages[field]), "0") }
	rate := func(field string) float64 {
		perSecond, _ := strconv.ParseFloat(string(s.Traffic.at(field+"_details.rate")), 64) // 0 if absent
		return perSecond
	}
	line("version", cmp.Or(s.Version, "not warren"))
	line("cluster", s.Cluster)
	for _, n := range s.Nodes {
		line("node", n.String())
	}
	var listeners []string
	for _, l := range s.Listeners {
		listeners = append(listeners, fmt.Sprint(l.Protocol, " ", l.Port))
	}
	line("listeners", cmp.Or(strings.Join(listeners, ", "), "-"))
	line("connections", fmt.Sprintf("%d, with %d channels and %d consumers; %d blocked", s.Objects.Connections, s.Objects.Channels, s.Objects.Consumers, s.Blocked))
	line("exchanges", strconv.Itoa(s.Objects.Exchanges))
	line("queues", fmt.Sprintf("%d; %d with messages and no consumer", s.Objects.Queues, s.Unattended))
	line("messages", fmt.Sprintf("%s ready, %s unacked, %s delayed", count("messages_ready"), count("messages_unacknowledged"), count("messages_delayed")))
	line("per second", fmt.Sprintf("%.1f published, %.1f delivered, %.1f dropped as unroutable", rate("publish"), rate("deliver_get"), rate("drop_unroutable")))
	line("alarms", cmp.Or(strings.Join(s.Alarms, ", "), "none"))
	return table.Flush()
}

func (n nodeStatus) String() string {
	if !n.Running {
		return n.Name + ": down"
	}
	return fmt.Sprintf("%s: %s, up %s, memory %s of %s, %s of disk free", n.Name, cmp.Or(n.Role, "running"), time.Duration(n.Uptime/1000)*time.Second,
		humanize.IBytes(n.MemUsed), humanize.IBytes(n.MemLimit), humanize.IBytes(uint64(max(n.DiskFree, 0))))
}
