package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/warrenmq/warren/cluster"
)

type clusterCmd struct {
	Status   clusterStatusCmd   `cmd:"" help:"Show the nodes, their roles and how far behind they are."`
	Add      clusterAddCmd      `cmd:"" help:"Admit a new node. It votes once it has caught up."`
	Remove   clusterRemoveCmd   `cmd:"" help:"Take a node out for good."`
	Transfer clusterTransferCmd `cmd:"" help:"Have another node lead."`
	Demo     clusterDemoCmd     `cmd:"" help:"Run three nodes on this machine, to try a failover."`
}

// clusterAccess has serve's names for these settings, so that a node's own variables
// or file will do.
type clusterAccess struct {
	File       configFile    `name:"config" placeholder:"FILE" help:"A node's TOML file, for these settings."`
	Peers      string        `placeholder:"NAME=ADDR,..." help:"The nodes to ask; one that answers is enough."`
	Secret     string        `name:"cluster-secret" placeholder:"TEXT" help:"The cluster's secret."`
	SecretFile string        `name:"cluster-secret-file" placeholder:"FILE" help:"A file that holds it."`
	Timeout    time.Duration `default:"30s" env:"-" placeholder:"TIME" help:"How long to wait (default ${default})."`
	JSON       bool          `env:"-" help:"Print JSON instead of a table."`
}

func (c clusterAccess) admin() (admin cluster.Admin, err error) {
	if c.Peers == "" {
		return admin, errors.New("name the cluster's nodes with --peers, WARREN_PEERS or --config")
	}
	if err := readInto(&c.Secret, c.SecretFile, "--cluster-secret-file"); err != nil {
		return admin, err
	}
	if c.Secret == "" {
		return admin, errors.New("give the cluster's secret in WARREN_CLUSTER_SECRET, --cluster-secret-file or --config")
	}
	if admin, err = cluster.NewAdmin(c.Peers, c.Secret); err != nil {
		return admin, fmt.Errorf("--peers: %w", err)
	}
	return admin, nil
}

// run makes a change, if there is one, and prints the status that follows.
func (c clusterAccess) run(change func(cluster.Admin, context.Context) error) error {
	admin, err := c.admin()
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if change != nil {
		if err := change(admin, ctx); err != nil {
			return err
		}
	}
	status, err := admin.Status(ctx)
	switch {
	case err != nil && change != nil: // the only node named may be the one that was removed
		fmt.Fprintln(os.Stderr, "warren: done, but the status cannot be shown:", err)
		return nil
	case err != nil:
		return err
	case c.JSON:
		err = writeClusterJSON(os.Stdout, status)
	default:
		err = writeClusterTable(os.Stdout, status)
	}
	if err == nil && change == nil && status.Leader == "" {
		return errors.New("the cluster has no leader")
	}
	return err
}

type clusterStatusCmd struct {
	Access clusterAccess `embed:""`
}

func (c *clusterStatusCmd) Run() error { return c.Access.run(nil) }

type clusterAddCmd struct {
	Member string        `arg:"" name:"name=addr" help:"The new node, as in its own --peers."`
	Access clusterAccess `embed:""`
}

func (c *clusterAddCmd) Run() error {
	members, err := cluster.ParsePeers(c.Member)
	if err != nil {
		return err
	}
	if len(members) != 1 {
		return errors.New("add one node at a time, as NAME=HOST:PORT")
	}
	return c.Access.run(func(a cluster.Admin, ctx context.Context) error { return a.Add(ctx, members[0]) })
}

type clusterRemoveCmd struct {
	Name   string        `arg:"" help:"The node."`
	Access clusterAccess `embed:""`
}

func (c *clusterRemoveCmd) Run() error {
	return c.Access.run(func(a cluster.Admin, ctx context.Context) error { return a.Remove(ctx, c.Name) })
}

type clusterTransferCmd struct {
	Name   string        `arg:"" optional:"" help:"The next leader; by default the follower that is least behind."`
	Access clusterAccess `embed:""`
}

func (c *clusterTransferCmd) Run() error {
	return c.Access.run(func(a cluster.Admin, ctx context.Context) error { return a.Transfer(ctx, c.Name) })
}

func writeClusterTable(w io.Writer, s cluster.Status) error {
	var b strings.Builder
	fmt.Fprintf(&b, "Cluster %s, as %s sees it: leader %s, term %d, %d batches committed\n\n",
		cmp.Or(s.Cluster, "(not formed yet)"), s.Node, cmp.Or(s.Leader, "none"), s.Term, s.Commit)
	b.WriteString("NODE\tADDRESS\tROLE\tREACHABLE\tBEHIND\n")
	for _, m := range s.Members {
		reachable, lag := "no", "-"
		if m.Reachable {
			reachable = "yes"
		}
		if s.Leader != "" { // only a leader knows
			lag = strconv.FormatUint(m.Lag, 10)
		}
		fmt.Fprintf(&b, "%s\t%s\t%s\t%s\t%s\n", m.Name, m.Addr, m.Role, reachable, lag)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, b.String())
	return errors.Join(err, table.Flush())
}

func writeClusterJSON(w io.Writer, s cluster.Status) error {
	type member struct {
		Name      string `json:"name"`
		Address   string `json:"address"`
		Role      string `json:"role"`
		Reachable bool   `json:"reachable"`
		Lag       uint64 `json:"lag"`
	}
	members := make([]member, len(s.Members))
	for i, m := range s.Members {
		members[i] = member{m.Name, m.Addr, m.Role, m.Reachable, m.Lag}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Cluster string   `json:"cluster"`
		Node    string   `json:"node"`
		Leader  string   `json:"leader"`
		Term    uint64   `json:"term"`
		Commit  uint64   `json:"commit"`
		Members []member `json:"members"`
	}{s.Cluster, s.Node, s.Leader, s.Term, s.Commit, members})
}
