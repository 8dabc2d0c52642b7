package rabbitjson

import (
	"cmp"
	"math"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

// The names of a vhost's limits, and of the parameters that warren has.
const (
	MaxConnections = "max-connections"
	MaxQueues      = "max-queues"
	LimitComponent = "vhost-limits"
	ClusterName    = "cluster_name"
)

// VHost is a vhost's JSON form, which says everything twice.
type VHost struct {
	Name string `json:"name"`
	Metadata
	Again Metadata `json:"metadata"`
}

// Metadata describes a vhost.
type Metadata struct {
	Description      string   `json:"description"`
	Tags             []string `json:"tags"`
	DefaultQueueType string   `json:"default_queue_type"`
}

// ShowVHost returns a vhost's JSON form.
func ShowVHost(v core.VHostSpec) VHost {
	m := Metadata{v.Description, NotNil(v.Tags), cmp.Or(v.DefaultQueueType, "classic")}
	return VHost{v.Name, m, m}
}

// ReadVHost replaces the description and the tags, and the other settings if they are given.
func ReadVHost(o *Object, v core.VHostSpec) core.VHostSpec {
	v.Description, v.Tags, v.Tracing = "", nil, o.Bool("tracing", v.Tracing)
	read := func(o *Object) {
		v.Description = cmp.Or(o.Text("description"), v.Description)
		if tags := o.Tags(); len(tags) > 0 {
			v.Tags = tags
		}
		if kind := o.Word("default_queue_type"); kind != "" && kind != "undefined" { // as 3.13 exports none
			v.DefaultQueueType = kind
		}
	}
	o.Within("metadata", read)
	read(o)
	return v
}

// Limits is the JSON form of a vhost's limits.
type Limits struct {
	MaxConnections *int `json:"max-connections,omitempty"`
	MaxQueues      *int `json:"max-queues,omitempty"`
}

// ReadLimit returns nil for a limit that is absent or, being negative, is none.
func ReadLimit(o *Object, name string) *int {
	if n := o.Int(name, math.MinInt32, math.MaxInt32); n >= 0 && o.Filled(name) {
		return new(int(n))
	}
	return nil
}

// Parameter is the JSON form of a vhost's limits as a runtime parameter.
type Parameter struct {
	VHost     string `json:"vhost,omitempty"`
	Component string `json:"component"`
	Name      string `json:"name"`
	Value     Limits `json:"value"`
}

// ShowParameter returns limits as a parameter.
func ShowParameter(l core.VHostLimits) Parameter {
	return Parameter{l.VHost, LimitComponent, "limits", Limits{l.MaxConnections, l.MaxQueues}}
}

// GlobalParameter is the JSON form of the cluster's name as a global parameter.
type GlobalParameter struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// GlobalParameters lists the cluster's name, if it has been set.
func GlobalParameters(clusterName string) []GlobalParameter {
	if clusterName == "" {
		return []GlobalParameter{}
	}
	return []GlobalParameter{{ClusterName, clusterName}}
}

// Policy is a policy's JSON form.
type Policy struct {
	VHost      string    `json:"vhost,omitempty"`
	Name       string    `json:"name"`
	Pattern    string    `json:"pattern"`
	ApplyTo    string    `json:"apply-to"`
	Definition api.Table `json:"definition"`
	Priority   int       `json:"priority"`
}

// ShowPolicy returns a policy's JSON form.
func ShowPolicy(p core.Policy) Policy {
	return Policy{p.VHost, p.Name, p.Pattern, cmp.Or(p.ApplyTo, "all"), api.Table(p.Definition), p.Priority}
}

// ReadPolicy reads all of a policy but its place.
func ReadPolicy(o *Object, vhost, name string) core.Policy {
	o.Need("pattern", "definition")
	return core.Policy{
		VHost: vhost, Name: name, Pattern: o.Text("pattern"), ApplyTo: cmp.Or(o.Word("apply-to"), "all"),
		Priority: int(o.Int("priority", math.MinInt32, math.MaxInt32)), Definition: o.Table("definition"),
	}
}
