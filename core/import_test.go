package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/auth"
	"github.com/warrenmq/warren/core/message"
)

func shop() core.Definitions {
	return core.Definitions{
		ClusterName: "shop",
		Users:       []core.UserSpec{{Name: "u", Hash: auth.HashPublicPassword("guest"), Tags: []string{"management"}}},
		VHosts:      []core.VHostSpec{{Name: "v", Description: "orders", Tags: []string{"live"}}},
		Limits:      []core.VHostLimits{{VHost: "v", Limits: core.Limits{MaxQueues: new(5)}}},
		Grants:      []core.Grant{{User: "u", VHost: "v", Permissions: everything}},
		TopicGrants: []core.TopicGrant{{User: "u", VHost: "v", Exchange: "amq.topic", Write: "^a"}},
		Policies:    []core.Policy{{VHost: "v", Name: "p", Pattern: "^q", ApplyTo: "queues", Definition: table("max-length", 1)}},
		Exchanges: []core.ExchangeDefinition{{VHost: "v", ExchangeSpec: core.ExchangeSpec{
			Name: "x", Kind: "x-delayed-message", Durable: true, Args: table("x-delayed-type", "headers"),
		}}},
		Queues: []core.QueueDefinition{
			{VHost: "v", QueueSpec: core.QueueSpec{Name: "amq.gen-kept", Durable: true}},
			{VHost: "v", QueueSpec: core.QueueSpec{Name: "q", Durable: true, Args: table("x-queue-type", "quorum")}},
		},
		Bindings: []core.Binding{
			{VHost: "v", BindingSpec: core.BindingSpec{Source: "amq.fanout", Destination: "x", ToExchange: true}},
			{VHost: "v", BindingSpec: core.BindingSpec{Source: "x", Destination: "q", Args: table("x-match", "all")}},
		},
	}
}

func wantDefinitions(t *testing.T, r *rig, want core.Definitions) {
	t.Helper()
	if diff := cmp.Diff(want, r.broker.Export(""), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("definitions (-want +got):\n%s", diff)
	}
}

func TestDefinitionsAtStartComeBackWhole(t *testing.T) {
	want := shop()
	withRig(t, core.Options{Definitions: &want}, func(t *testing.T, r *rig) {
		wantDefinitions(t, r, want) // so there is no guest
		r.check(r.broker.Load(want))
		r.options.Definitions = nil
		r.crash(1)
		r.restart()
		wantDefinitions(t, r, want)

		c, _ := r.announce("u", "v")
		for _, body := range []string{"a", "b"} {
			r.check(c.Publish(message.New("amq.fanout", "", nil, []byte(body)), false))
		}
		wantBodies(t, c.drain("q"), "b")
	})
}

func TestAFaultyEntryChangesNothing(t *testing.T) {
	for entry, spoil := range map[string]func(*core.Definitions){
		"user 'u'":                func(d *core.Definitions) { d.Users[0].Hash.Algorithm = "md5" },
		"vhost 'v'":               func(d *core.Definitions) { d.VHosts[0].DefaultQueueType = "lazy" },
		"permissions of user 'w'": func(d *core.Definitions) { d.Grants[0].User = "w" },
		"policy 'p'":              func(d *core.Definitions) { d.Policies[0].Pattern = "(" },
		"exchange 'x'":            func(d *core.Definitions) { d.Exchanges[0].Kind = "x-random" },
		"queue 'q'":               func(d *core.Definitions) { d.Queues[1].AutoDelete = true },
		"queue 'there'": func(d *core.Definitions) {
			d.Queues = append(d.Queues, core.QueueDefinition{VHost: "/", QueueSpec: core.QueueSpec{Name: "there"}})
		},
		"binding from 'x'": func(d *core.Definitions) { d.Bindings[1].Args = table("x-match", "some") },
		"binding from 'y'": func(d *core.Definitions) { d.Bindings[1].Source = "y" },
	} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			r.connect().declare("there", nil)
			d, before := shop(), r.broker.Export("")
			spoil(&d)
			_, err := r.broker.Import(d, core.ImportOptions{})
			if fault, ok := errors.AsType[*core.EntryError](err); !ok || !strings.HasPrefix(fault.Entry, entry) {
				t.Errorf("got %v, want an error about %s", err, entry)
			}
			skipped, err := r.broker.Import(d, core.ImportOptions{Partial: true, DryRun: true})
			if err != nil || len(skipped) == 0 {
				t.Errorf("a dry run skips %v: %v", skipped, err)
			}
			r.restart()
			wantDefinitions(t, r, before)

			if again, err := r.broker.Import(d, core.ImportOptions{Partial: true}); err != nil || len(again) != len(skipped) || r.broker.ClusterName() != "shop" {
				t.Errorf("a partial import skips %v, and its dry run %v: %v", again, skipped, err)
			}
		})
	}
}

func TestAnImportedQueueExpires(t *testing.T) {
	d := core.Definitions{Queues: []core.QueueDefinition{{VHost: "/", QueueSpec: core.QueueSpec{Name: "q", Args: table("x-expires", 1000)}}}}
	withRig(t, core.Options{Definitions: &d}, func(t *testing.T, r *rig) {
		r.queue("q")
		time.Sleep(2 * time.Second)
		if synctest.Wait(); len(r.broker.Queues("")) != 0 {
			t.Error("it is still there")
		}
	})
}

func TestAdoptedMessagesPassLimitsAndDedup(t *testing.T) {
	for _, overflow := range []string{"drop-head", "reject-publish"} {
		withRig(t, core.Options{}, func(t *testing.T, r *rig) {
			c := r.connect()
			c.declare("q", table("x-max-length", 1, "x-overflow", overflow, "x-dedup-window", 60_000))
			props := persistent().WithText(message.MessageID, "same").WithText(message.UserID, "another").WithHeaders(table("x-deliver-after", 60_000))
			var messages []message.Message
			for i := range 3 {
				messages = append(messages, message.New("gone", "key", props, fmt.Append(nil, i)))
			}
			r.check(errors.Join(c.Adopt("q", messages), c.AwaitSafe()))
			r.crash(1)
			r.restart()
			got := r.connect().drain("q")
			if len(got) != 3 || string(got[2].Message) != string(messages[2]) {
				t.Errorf("with %s the queue has %v", overflow, got)
			}
		})
	}
}
