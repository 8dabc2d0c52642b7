//go:build linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"
	"go.yaml.in/yaml/v3"

	"github.com/warrenmq/warren/internal/brokertest"
)

// object has the fields of a Service and a StatefulSet that bear on starting warren.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ClusterIP   string `yaml:"clusterIP"`
		PublishAll  bool   `yaml:"publishNotReadyAddresses"`
		ServiceName string `yaml:"serviceName"`
		Policy      string `yaml:"podManagementPolicy"`
		Replicas    int
		Template    struct {
			Spec struct{ Containers []container }
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func readStatefulSet(t *testing.T) object {
	file, err := os.Open("../../deploy/kubernetes/warren.yaml")
	brokertest.Check(t, err)
	defer func() { _ = file.Close() }()
	objects := map[string]object{}
	for decoder := yaml.NewDecoder(file); !errors.Is(err, io.EOF); {
		brokertest.Check(t, err)
		var o object
		err = decoder.Decode(&o)
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
	set := objects["StatefulSet/warren"]
	if s := objects["Service/"+set.Spec.ServiceName].Spec; s.ClusterIP != "None" || !s.PublishAll || set.Spec.Policy != "Parallel" {
		t.Fatal("the pods could not find each other before they are ready")
	}
	return set
}

// The pods become processes: loopback addresses stand for their names, free ports for
// the container's, and temporary directories for their volumes.
func TestKubernetesManifestStartsACluster(t *testing.T) {
	t.Parallel()
	set := readStatefulSet(t)
	c := set.Spec.Template.Spec.Containers[0]
	ports := map[string]int{}
	for _, p := range c.Ports {
		ports[p.Name] = p.Port
	}
	help := startProcess(t, *command, nil, "serve", "--help")
	help.wait()
	for _, name := range []string{"amqp", "stomp", "http", "quic"} {
		if !strings.Contains(help.said(), fmt.Sprint(ports[name], ")")) {
			t.Errorf("the %s port, %d, is not a default", name, ports[name])
		}
	}

	w := newWorld(t, set.Spec.Replicas, nil)
	var names []string
	for i, n := range w.nodes {
		n.name = fmt.Sprint(set.Metadata.Name, "-", i)
		names = append(names, fmt.Sprintf("%s.%s:%d", n.name, set.Spec.ServiceName, ports["peers"]), n.peers)
	}
	secrets := map[string]string{"cluster-secret": secret, "password": "made-up"}
	var env []string
	user := ""
	for _, n := range w.nodes {
		local := strings.NewReplacer(slices.Concat(names, []string{fmt.Sprint("0.0.0.0:", ports["peers"]), n.peers, "0.0.0.0", n.ip, c.Mounts[0].Path, n.dir})...)
		env = []string{"WARREN_AMQP=" + n.amqp, "WARREN_STOMP=" + n.stomp, "WARREN_HTTP=" + n.http, "WARREN_QUIC=" + n.quic, "WARREN_MIN_FREE_DISK=0"}
		for _, v := range c.Env {
			value := local.Replace(v.Value) + secrets[v.From.Secret.Key] + map[string]string{"metadata.name": n.name}[v.From.Field.Path]
			switch env = append(env, v.Name+"="+value); {
			case v.Name == "WARREN_DEFAULT_USER":
				user = value
			case v.Name == "WARREN_DATA_DIR" && !strings.HasPrefix(value, n.dir):
				t.Fatalf("%s is not on the volume", value)
			case v.Name == "WARREN_PEERS" && value != peerList(w.nodes):
				t.Fatalf("%s does not name the pods", v.Value)
			}
		}
		n.process = startProcess(t, *command, env, c.Args...)
		for _, p := range []probe{c.Startup, c.Liveness} { // which must not wait for the other pods
			await(t, n.name+" passes "+p.Get.Path, func() bool { return p.Get.Port == "http" && n.passes(p.Get.Path) })
		}
	}
	for _, n := range w.nodes {
		await(t, n.name+" is ready", func() bool { return c.Readiness.Get.Port == "http" && n.passes(c.Readiness.Get.Path) })
	}
	w.throughFollower(t, func(n *node) error {
		return echoAMQP("amqp://"+user+":"+secrets["password"]+"@"+n.amqp, amqp091.Config{})
	})
	await(t, "status works in a pod", func() bool {
		p := startProcess(t, *command, env, "cluster", "status")
		return p.wait() == 0 && strings.Contains(p.said(), "warren-0")
	})
}
