//go:build linux

package faults

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/internal/brokertest"
)

// caller makes requests that are safe to repeat, and repeats them through an election.
type caller struct {
	t *testing.T
	host
	header http.Header
}

func (c caller) with(name, value string) caller {
	c.header = http.Header{name: {value}}
	return c
}

func (c caller) open(method, path, body string) (answer *http.Response) {
	c.t.Helper()
	await(c.t, method+" "+path+" is answered", func() bool {
		req, err := http.NewRequestWithContext(c.t.Context(), method, "http://guest:guest@"+c.http+path, strings.NewReader(body))
		brokertest.Check(c.t, err)
		if c.header != nil {
			req.Header = c.header.Clone()
		}
		answer, err = web.Do(req)
		brokertest.Check(c.t, err)
		c.t.Cleanup(func() { _ = answer.Body.Close() })
		return answer.StatusCode != http.StatusServiceUnavailable
	})
	return answer
}

func (c caller) do(method, path, body string) []byte {
	c.t.Helper()
	answer := c.open(method, path, body)
	defer func() { _ = answer.Body.Close() }()
	text, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode/100 != 2 {
		c.t.Fatalf("%s %s: %s, %s, %v", method, path, answer.Status, text, err)
	}
	return text
}

func (c caller) status(method, path string) int {
	c.t.Helper()
	answer := c.open(method, path, "")
	_ = answer.Body.Close()
	return answer.StatusCode
}

// send publishes once, however often it has to ask.
func (c caller) send(path, body string) []byte {
	c.t.Helper()
	return c.with("Idempotency-Key", body).do("POST", path, body)
}

func decode[T any](t *testing.T, text []byte) (v T) {
	t.Helper()
	brokertest.Check(t, json.Unmarshal(text, &v))
	return v
}

func (c caller) receive(queue, query string) (messages []api.Message) {
	c.t.Helper()
	await(c.t, queue+" gives a message", func() bool {
		messages = decode[api.Received](c.t, c.do("POST", "/v1/queues/"+queue+"/receive?wait=1s&"+query, "")).Messages
		return len(messages) > 0
	})
	return messages
}

func bodies(messages []api.Message) (all []string) {
	for _, m := range messages {
		all = append(all, string(m.Bytes()))
	}
	return all
}

// A plant stores some state, and returns what checks that another node has it.
type plant func(caller) (check func(caller))

var plants = map[string]plant{
	"definitions": func(c caller) func(caller) {
		c.do("PUT", "/api/vhosts/shop", "")
		c.do("PUT", "/api/users/ada", `{"password": "hers", "tags": ""}`)
		c.do("PUT", "/api/permissions/shop/ada", `{"configure": ".*", "write": ".*", "read": ".*"}`)
		c.do("PUT", "/api/policies/shop/short", `{"pattern": "^orders$", "definition": {"max-length": 1}, "apply-to": "queues"}`)
		ada := c.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:hers")))
		ada.do("PUT", "/v1/exchanges/sales?vhost=shop", `{"type": "topic"}`)
		ada.do("PUT", "/v1/queues/orders?vhost=shop", `{"bindings": [{"exchange": "sales", "key": "order.*"}]}`)
		return func(c caller) {
			c.header = ada.header
			c.do("POST", "/v1/exchanges/sales/messages?vhost=shop&key=order.new", "dropped by the policy")
			c.do("POST", "/v1/exchanges/sales/messages?vhost=shop&key=order.new", "kept")
			brokertest.Equal(c.t, "orders", bodies(c.receive("orders", "vhost=shop&max=9")), []string{"kept"})
		}
	},
	"delayed messages": func(c caller) func(caller) {
		c.do("PUT", "/v1/queues/later", "")
		c.send("/v1/queues/later/messages?delay=1h", "in an hour")
		c.send("/v1/queues/later/messages?delay=2s", "soon")
		return func(c caller) {
			brokertest.Equal(c.t, "due", bodies(c.receive("later", "max=9")), []string{"soon"})
			brokertest.Equal(c.t, "delayed", decode[struct{ Delayed int }](c.t, c.do("GET", "/v1/queues/later", "")).Delayed, 1)
		}
	},
	"dedup keys": func(c caller) func(caller) {
		c.do("PUT", "/v1/queues/once", `{"arguments": {"x-dedup-window": 3600000}}`)
		c.do("POST", "/v1/queues/once/messages?id=1", "by id")
		c.send("/v1/queues/once/messages", "by key")
		return func(c caller) {
			c.do("POST", "/v1/queues/once/messages?id=1", "by id, again")
			c.send("/v1/queues/once/messages", "by key")
			brokertest.Equal(c.t, "stored", bodies(decode[api.Page](c.t, c.do("GET", "/v1/queues/once/messages", "")).Messages), []string{"by id", "by key"})
		}
	},
	"stream positions": func(c caller) func(caller) {
		const group = "group=g&offset=first"
		c.do("PUT", "/v1/queues/history", `{"arguments": {"x-queue-type": "stream"}}`)
		c.send("/v1/queues/history/messages", "read")
		for leased := c.receive("history", group); len(leased) > 0; {
			c.do("POST", "/v1/queues/history/settle", `{"ack": ["`+leased[0].Lease+`"]}`)
			leased = decode[api.Received](c.t, c.do("POST", "/v1/queues/history/receive?"+group, "")).Messages
		}
		c.send("/v1/queues/history/messages", "unread")
		return func(c caller) {
			brokertest.Equal(c.t, "next for the group", bodies(c.receive("history", group)), []string{"unread"})
			brokertest.Equal(c.t, "first for others", bodies(c.receive("history", "offset=first")), []string{"read"})
		}
	},
	"jobs": func(c caller) func(caller) {
		submit := func(name string) (finish func(caller), check func(caller)) {
			c.do("PUT", "/v1/queues/"+name, "")
			id := decode[api.JobAccepted](c.t, c.send("/v1/queues/"+name+"/jobs", name)).ID
			return func(c caller) {
					m := c.receive(name, "")[0]
					c.do("POST", "/v1/queues/"+m.ReplyTo+"/messages?mandatory=false&correlation_id="+m.CorrelationID, "result of "+name)
				}, func(c caller) {
					job := decode[api.Job](c.t, c.do("GET", "/v1/jobs/"+id+"?wait=60s", ""))
					brokertest.Equal(c.t, "state", job.State, "done")
					brokertest.Equal(c.t, "result", string(job.Result.Bytes()), "result of "+name)
				}
		}
		finishEarly, checkEarly := submit("early")
		finishLate, checkLate := submit("late")
		finishEarly(c)
		checkEarly(c)
		return func(c caller) {
			checkEarly(c)
			finishLate(c)
			checkLate(c)
		}
	},
	"tokens": func(c caller) func(caller) {
		c.do("PUT", "/v1/queues/uploads", "")
		token := decode[api.Token](c.t, c.do("POST", "/v1/tokens", `{"publish": ["uploads"]}`)).Token
		return func(c caller) {
			c = c.with("Authorization", "Bearer "+token)
			c.do("POST", "/v1/queues/uploads/messages", "allowed")
			brokertest.Equal(c.t, "status of receiving", c.status("POST", "/v1/queues/uploads/receive"), http.StatusForbidden)
		}
	},
	"webhooks": func(c caller) func(caller) {
		posts := make(chan http.Header, 100)
		target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { posts <- req.Header }))
		c.t.Cleanup(target.Close)
		c.do("PUT", "/v1/queues/hooked", "")
		made := decode[struct{ Secret string }](c.t, c.do("PUT", "/v1/webhooks/hook", `{"queue": "hooked", "rotate_secret": true, "url": "`+target.URL+`"}`))
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(made.Secret, "whsec_"))
		brokertest.Check(c.t, err)
		return func(c caller) {
			c.send("/v1/queues/hooked/messages", "posted")
			h, mac := brokertest.Receive(c.t, posts), hmac.New(sha256.New, key)
			mac.Write([]byte(h.Get("Webhook-Id") + "." + h.Get("Webhook-Timestamp") + ".posted"))
			brokertest.Equal(c.t, "signature", h.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		}
	},
}

var allowWebhooks = []string{"--webhook-allow", "127.0.0.1/32"}

func plantAll(t *testing.T, at host, leaveOut string) (checkAll func(host)) {
	checks := map[string]func(caller){}
	for name, plant := range plants {
		if name != leaveOut {
			checks[name] = plant(caller{t: t, host: at})
		}
	}
	return func(at host) {
		for name, check := range checks {
			t.Run(name, func(t *testing.T) { check(caller{t: t, host: at}) })
		}
	}
}

func TestStateSurvivesFailover(t *testing.T) {
	t.Parallel()
	w := startWorld(t, 3, nil, allowWebhooks...)
	leader := w.settle()
	others := w.except(leader)
	checkAll := plantAll(t, others[0].host, "")
	leader.kill()
	checkAll(others[1].host)
}

var growFrom = flag.String("grow-from", "", "an older warren command, to write the single node that grows")

func TestSingleNodeGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, nil)
	w.flags = allowWebhooks
	first, all := w.nodes[1], w.nodes
	alone := slices.Concat(first.serveArgs(), w.flags)
	first.process = startProcess(t, cmp.Or(*growFrom, *command), nil, alone...)
	await(t, "the single node is ready", first.ready)
	leaveOut := ""
	if (caller{t: t, host: first.host}).status("GET", "/api/overview") == http.StatusNotFound && *growFrom != "" {
		leaveOut = "definitions"
		t.Log("this version has no management API to make definitions with")
	}
	checkAll := plantAll(t, first.host, leaveOut)
	w.setNodes(all[1:2])
	l := w.startLoad()
	first.terminate()

	w.setNodes(all)
	w.start(all...)
	w.settle()
	l.progress()
	first.kill()
	l.progress()
	checkAll(all[0].host)
	l.check()

	refused := startProcess(t, *command, nil, alone...)
	brokertest.Equal(t, "exit status of a member that is started alone", refused.wait(), 1)
	refused.awaitWords("cluster")
}

func TestTheClustersNameOutlastsItsLeader(t *testing.T) {
	w := startWorld(t, 3, nil)
	c := caller{t: t, host: w.except(w.settle())[0].host}
	name := string(c.do("GET", "/api/cluster-name", ""))
	w.failOver()
	brokertest.Equal(t, "name", string(c.do("GET", "/api/cluster-name", "")), name)
}
