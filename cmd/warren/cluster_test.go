package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/internal/brokertest"
)

func clusterAdmin(args ...string) (cluster.Admin, error) {
	var commands cli
	if _, err := newParser(&commands).Parse(append([]string{"cluster", "status"}, args...)); err != nil {
		return cluster.Admin{}, err
	}
	return commands.Cluster.Status.Access.admin()
}

func TestClusterCommandsTakeANodesSettings(t *testing.T) {
	file := writeConfig(t, fmt.Sprintf("node = 'a'\namqp = 1\npeers = 'a=one:1,b=two:2'\ncluster-secret-file = '%s'\n", writeConfig(t, "from a file\r\n")))
	admin, err := clusterAdmin("--config", file)
	brokertest.Check(t, err)
	brokertest.Equal(t, "from the file", append(admin.Addrs, admin.Secret), []string{"one:1", "two:2", "from a file"})

	t.Setenv("WARREN_PEERS", "c=three:3")
	t.Setenv("WARREN_CLUSTER_SECRET", "from a variable")
	admin, err = clusterAdmin()
	brokertest.Check(t, err)
	brokertest.Equal(t, "from variables", append(admin.Addrs, admin.Secret), []string{"three:3", "from a variable"})
}

func TestClusterCommandsNameWhatIsMissing(t *testing.T) {
	for args, want := range map[string]string{
		"":                               "WARREN_PEERS",
		"--peers a=one:1":                "WARREN_CLUSTER_SECRET",
		"--peers one --cluster-secret s": "--peers: ",
		"--peers a=one:1 --cluster-secret-file absent": "absent",
	} {
		if _, err := clusterAdmin(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want one with %q", args, err, want)
		}
	}
}

func TestClusterTable(t *testing.T) {
	var b strings.Builder
	brokertest.Check(t, writeClusterTable(&b, cluster.Status{Cluster: "c1", Node: "a", Leader: "a", Term: 3, Commit: 90, Members: []cluster.MemberStatus{
		{Member: cluster.Member{Name: "a", Addr: "one:1"}, Role: "leader", Reachable: true},
		{Member: cluster.Member{Name: "b", Addr: "two:2"}, Role: "follower", Lag: 17},
	}}))
	brokertest.Equal(t, "table", b.String(), `Cluster c1, as a sees it: leader a, term 3, 90 batches committed

NODE  ADDRESS  ROLE      REACHABLE  BEHIND
a     one:1    leader    yes        0
b     two:2    follower  no         17
`)
}
