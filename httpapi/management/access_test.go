package management_test

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/definitions"
	"github.com/warrenmq/warren/httpapi/management"
)

// Callers are letters. m, p, o and a have the tags management, policymaker,
// monitoring and administrator, and permissions in the vhost "secret"; t is m
// with a ticket. M, P, O and A have those tags, and permissions only in another
// vhost. The rest are in no row: nobody, a wrong password, a user with no tag, one
// with other tags, and an administrator's messaging token.
const (
	callers      = "-!uikmtpoaMPOA"
	anyone       = "mtpoaMPOA"
	members      = "mtpoaA"
	observers    = "mtpoaOA"
	permitted    = "mtpoa" // it takes permissions, even of an administrator
	policymakers = "paA"
	monitors     = "oaOA"
	admins       = "aA"
	// The connection is m's.
	seeOwner, closeOwner = "mtoaOA", "mtaA"
)

const (
	patterns = `{"configure": "a", "write": "b", "read": "c"}`
	file     = `{"queues": [{"name": "new"}]}`
)

var accessRows = []struct {
	who    string
	status int
	body   string
	routes []string // the methods and paths, with each name in braces
}{
	{anyone, 200, "", []string{
		"GET overview", "GET version", "GET whoami", "GET cluster-name", "GET feature-flags", "GET healthchecks/node",
		"GET health/checks/virtual-hosts", "GET health/checks/is-in-service", "GET health/checks/ready-to-serve-clients", "GET health/checks/alarms",
		"GET health/checks/local-alarms", "GET health/checks/node-is-quorum-critical", "GET health/checks/below-node-connection-limit",
		"GET health/checks/port-listener/{port}", "GET health/checks/protocol-listener/{protocol}", "GET health/checks/protocol-listener/{protocol}/{variant}",
		"GET health/checks/certificate-expiration/{within}/{unit}",
		"GET queues", "GET queues/detailed", "GET exchanges", "GET bindings", "GET policies", "GET connections", "GET channels", "GET consumers",
		"GET vhosts", "GET vhost-limits", "GET operator-policies", "GET user-limits", "GET user-limits/{user}", "GET extensions",
		"GET deprecated-features", "GET deprecated-features/used", "GET warren/policy-keys",
	}},
	{"mpoaMPOA", 200, "", []string{"POST warren/login"}},
	{members, 200, "", []string{
		"GET aliveness-test/{vhost}", "GET queues/{vhost}", "GET queues/{vhost}/{queue}", "GET queues/{vhost}/{queue}/bindings",
		"GET exchanges/{vhost}", "GET exchanges/{vhost}/{exchange}", "GET exchanges/{vhost}/{exchange}/bindings/source",
		"GET exchanges/{vhost}/{destination}/bindings/destination", "GET bindings/{vhost}",
		"GET bindings/{vhost}/e/{exchange}/q/{queue}", "GET bindings/{vhost}/e/{exchange}/q/{queue}/{key}",
		"GET bindings/{vhost}/e/{exchange}/e/{destination}", "GET bindings/{vhost}/e/{exchange}/e/{destination}/{key}",
		"GET policies/{vhost}", "GET policies/{vhost}/{name}", "GET operator-policies/{vhost}", "GET warren/map/{vhost}",
	}},
	{members, 404, "", []string{"GET operator-policies/{vhost}/{name}"}},
	{observers, 200, "", []string{"GET vhosts/{vhost}/connections", "GET vhosts/{vhost}/channels", "GET consumers/{vhost}", "GET vhost-limits/{vhost}"}},
	{seeOwner, 200, "", []string{"GET connections/username/{user}", "GET connections/{connection}", "GET connections/{connection}/channels", "GET channels/{channel}"}},
	{closeOwner, 204, "", []string{"DELETE connections/username/{user}", "DELETE connections/{connection}"}},

	{permitted, 204, `{"durable": true}`, []string{
		"PUT queues/{vhost}/{queue}", "DELETE queues/{vhost}/{queue}", "DELETE queues/{vhost}/{queue}/contents",
		"PUT exchanges/{vhost}/{exchange}", "DELETE exchanges/{vhost}/{exchange}",
		"DELETE bindings/{vhost}/e/{exchange}/q/{queue}/{key}", "DELETE bindings/{vhost}/e/{exchange}/e/{destination}/{key}",
	}},
	{permitted, 201, `{"routing_key": "new"}`, []string{"POST bindings/{vhost}/e/{exchange}/q/{queue}", "POST bindings/{vhost}/e/{exchange}/e/{destination}"}},
	{permitted, 200, `{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}`, []string{"POST queues/{vhost}/{queue}/get"}},
	{permitted, 200, `{"routing_key": "k", "properties": {}, "payload": "", "payload_encoding": "string"}`, []string{
		"POST exchanges/{vhost}/{exchange}/publish", "POST warren/route/{vhost}/{exchange}",
	}},

	{"paPA", 200, "", []string{"GET global-parameters", "GET global-parameters/{name}", "GET parameters", "GET parameters/{component}"}},
	{policymakers, 200, "", []string{"GET parameters/{component}/{vhost}"}},
	{policymakers, 404, "", []string{"GET parameters/{component}/{vhost}/{name}"}},
	{policymakers, 400, "", []string{"PUT parameters/{component}/{vhost}/{name}", "DELETE parameters/{component}/{vhost}/{name}"}},
	{policymakers, 204, `{"pattern": "new", "definition": {"max-length": 1}}`, []string{"PUT policies/{vhost}/{name}", "DELETE policies/{vhost}/{name}"}},

	{monitors, 200, "", []string{"GET nodes", "GET nodes/{node}", "GET federation-links", "GET shovels", "GET /metrics", "GET /metrics/per-object"}},
	{"oaA", 200, "", []string{"GET federation-links/{vhost}", "GET shovels/{vhost}"}},

	{admins, 200, "", []string{
		"GET definitions", "GET definitions/{vhost}", "GET vhosts/{vhost}", "GET users", "GET users/without-permissions", "GET users/{user}",
		"GET permissions", "GET users/{user}/permissions", "GET vhosts/{vhost}/permissions", "GET permissions/{vhost}/{user}",
		"GET topic-permissions", "GET users/{user}/topic-permissions", "GET vhosts/{vhost}/topic-permissions", "GET topic-permissions/{vhost}/{user}",
		"GET warren/trace/{vhost}", "GET warren/backup", "GET /debug/pprof", "GET /debug/pprof/{name}",
	}},
	{admins, 200, file, []string{"POST warren/import", "POST warren/import/{vhost}"}},
	{admins, 204, file, []string{"POST definitions", "POST definitions/{vhost}"}},
	{admins, 204, `{"name": "new", "value": "5"}`, []string{"PUT cluster-name", "PUT global-parameters/{name}", "PUT vhost-limits/{vhost}/{limit}"}},
	{admins, 204, `{"tags": "new", "users": ["m"]}`, []string{"PUT vhosts/{vhost}", "PUT users/{user}", "POST users/bulk-delete"}},
	{admins, 204, patterns, []string{"PUT permissions/{vhost}/{user}"}},
	{admins, 204, `{"exchange": "secret", "write": "a", "read": "b"}`, []string{"PUT topic-permissions/{vhost}/{user}"}},
	{admins, 204, "", []string{
		"PUT feature-flags/{name}/enable", "DELETE vhosts/{vhost}", "DELETE vhost-limits/{vhost}/{limit}", "DELETE users/{user}",
		"DELETE permissions/{vhost}/{user}", "DELETE topic-permissions/{vhost}/{user}", "DELETE topic-permissions/{vhost}/{user}/{exchange}",
	}},
	{admins, 400, "", []string{"DELETE global-parameters/{name}", "PUT operator-policies/{vhost}/{name}", "PUT user-limits/{user}/{limit}"}},
	{admins, 404, "", []string{"DELETE operator-policies/{vhost}/{name}", "DELETE user-limits/{user}/{limit}"}},
	{"a", 204, "", []string{"POST warren/adopt/{vhost}/{queue}"}},
}

func TestEveryRouteHasARow(t *testing.T) {
	var tested []string
	for _, row := range accessRows {
		tested = append(tested, row.routes...)
	}
	served := management.Patterns()
	for i := range served {
		served[i] = strings.Replace(served[i], " /api/", " ", 1)
	}
	equal(t, "routes", slices.Sorted(slices.Values(tested)), slices.Sorted(slices.Values(served)))
}

// Everything in the vhost is named "secret", so that a leak is easy to see.
const secrets = `{
	"vhosts": [{"name": "secret"}], "global_parameters": [{"name": "cluster_name", "value": "c"}],
	"parameters": [{"component": "vhost-limits", "value": {"max-queues": 99}}],
	"policies": [{"name": "secret", "pattern": "secret", "definition": {"max-length": 99}}],
	"queues": [{"name": "secret"}, {"name": "secret2"}], "exchanges": [{"name": "secret"}, {"name": "secret2"}],
	"topic_permissions": [{"user": "m", "exchange": "secret", "write": ".*", "read": ".*"}],
	"bindings": [{"source": "secret", "destination": "secret"}, {"source": "secret", "destination": "secret2", "destination_type": "exchange"}]}`

// world is a broker with one caller of each kind.
type world struct {
	*rig
	clients    map[rune]client
	connection string
}

func newWorld(t *testing.T) *world {
	w := &world{clients: make(map[rune]client), rig: newRig(t, management.Options{
		NodeName: "node", Listeners: []management.Listener{{Protocol: "amqp", Addr: "127.0.0.1:5672"}, {Protocol: "amqps", Addr: "[::]:5671"}},
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") }),
		Backup:  func(w io.Writer) error { _, err := io.WriteString(w, "archive"); return err },
	})}
	w.restore()
	return w
}

// restore undoes what a request may have done.
func (w *world) restore() {
	t := w.t
	_ = w.broker.DeleteVHost("secret") // it may be gone
	check(t, w.broker.PutVHost("secret"))
	for letter, tag := range map[rune]string{'m': "management", 'p': "policymaker", 'o': "monitoring", 'a': "administrator"} {
		w.clients[letter] = w.user(string(letter), "secret", tag)
		w.clients[letter-'a'+'A'] = w.user(strings.ToUpper(string(letter)), "/", tag)
	}
	w.clients['-'], w.clients['!'] = w.with("Authorization", ""), w.as("a", "wrong")
	w.clients['u'], w.clients['i'] = w.user("u", "secret"), w.user("i", "secret", "impersonator", "Administrator")
	d, _, err := definitions.Parse([]byte(secrets), "")
	check(t, err)
	_, err = w.broker.Import(d, core.ImportOptions{})
	check(t, err)

	w.clients['t'] = w.with("Authorization", "Bearer "+decode[struct{ Token string }](w.clients['m'].do("POST warren/login", "")).Token)
	id, err := w.broker.Login(core.Credentials{User: "a", Password: "a"})
	check(t, err)
	conn, err := w.broker.Connect(id, "secret")
	check(t, err)
	token, _, err := conn.MakeToken(core.TokenSpec{Publish: []core.Target{{Queue: "secret"}}, Consume: []core.Target{{Queue: "secret"}}})
	check(t, err)
	conn.Close()
	w.clients['k'] = w.with("Authorization", "Bearer "+token)

	var client *amqp091.Connection
	client, w.connection, err = w.dial("m", "m", "secret")
	check(t, err)
	ch, err := client.Channel()
	check(t, err)
	_, err = ch.Consume("secret2", "secret", false, false, false, false, nil)
	check(t, err)
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func (w *world) fill(route string) string {
	names := map[string]string{
		"{user}": "m", "{destination}": "secret2", "{key}": "~", "{node}": "node", "{port}": "5672", "{protocol}": "amqp", "{variant}": "ssl",
		"{within}": "1", "{unit}": "days", "{limit}": "max-queues", "{component}": "vhost-limits",
		"{connection}": url.PathEscape(w.connection), "{channel}": url.PathEscape(w.connection + " (1)"),
	}
	for prefix, name := range map[string]string{"global-parameters": "cluster_name", "feature-flags": "stream_queue", "pprof": "heap"} {
		if strings.Contains(route, prefix) {
			names["{name}"] = name
		}
	}
	return wildcard.ReplaceAllStringFunc(route, func(key string) string {
		if name, ok := names[key]; ok {
			return name
		}
		return "secret"
	})
}

func TestEveryRouteAgainstEveryCaller(t *testing.T) {
	for _, row := range accessRows {
		t.Run(row.routes[0], func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			for _, route := range row.routes {
				before := w.broker.Export("")
				for _, who := range callers {
					if !strings.ContainsRune(row.who, who) {
						if got := w.clients[who].do(w.fill(route), row.body); got.status != 401 {
							t.Fatalf("%s as %c: got %d %s, want 401", route, who, got.status, got.body)
						}
					}
				}
				equal(t, "definitions after refusals of "+route, w.broker.Export(""), before)
				if _, open := w.broker.Connection(w.connection); !open {
					t.Fatalf("a refused %s closed the connection", route)
				}
				for _, who := range row.who {
					w.admits(who, route, row.body, row.status)
				}
			}
		})
	}
}

func (w *world) admits(who rune, route, body string, status int) {
	line := strings.Replace(w.fill(route), "GET warren/trace", "HEAD warren/trace", 1) // it would not end
	got := w.clients[who].do(line, body)
	if got.status != status {
		w.t.Fatalf("%s as %c: got %d %s, want %d", route, who, got.status, got.body, status)
	}
	// Monitoring sees all clients and vhosts, but not what is declared in them.
	outsider := who == 'M' || who == 'P' || who == 'O' && slices.Contains([]string{"GET queues", "GET queues/detailed", "GET exchanges", "GET bindings", "GET policies"}, route)
	if outsider && strings.Contains(got.body, "secret") {
		w.t.Fatalf("%s shows %c another vhost: %s", route, who, got.body)
	}
	if !strings.HasPrefix(route, "GET") {
		w.restore()
	}
}

func TestListsAndTotalsHoldWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for who, queues := range map[rune]string{'m': "2", 'M': "0", 'O': "2", 'A': "2"} {
		w.clients[who].shows("overview?columns=object_totals.queues", `{"object_totals":{"queues":`+queues+`}}`)
	}
	for who, want := range map[rune]string{'m': `[{"user":"m"}]`, 'p': `[]`, 'O': `[{"user":"m"}]`} {
		w.clients[who].shows("connections?columns=user", want)
		w.clients[who].shows("vhosts/secret/channels?columns=user", want)
	}
	w.clients['m'].shows("queues?columns=name", `[{"name":"secret"},{"name":"secret2"}]`)
	w.clients['m'].shows("vhosts?columns=name", `[{"name":"secret"}]`)
	// To the core an empty name means all vhosts.
	for _, path := range []string{"queues//secret", "queues//", "definitions//", "warren/map//"} {
		w.clients['M'].do("GET "+path, "").is(404)
	}
}

func TestPermissionsHoldWithinAVHost(t *testing.T) {
	r := start(t, management.Options{})
	c := r.user("c", "/", "administrator")
	r.do("PUT queues/%2F/theirs", "").is(201)
	r.send("theirs", "x")
	r.do("PUT permissions/%2F/c", `{"configure": "^mine", "write": "^mine", "read": "^mine"}`).is(204)
	c.do("PUT queues/%2F/mine", "").is(201)
	for line, body := range map[string]string{
		"PUT queues/%2F/other": "", "DELETE queues/%2F/theirs": "", "DELETE queues/%2F/theirs/contents": "", "PUT exchanges/%2F/other": "",
		"POST bindings/%2F/e/amq.direct/q/mine": "", "POST warren/route/%2F/amq.direct": "", "POST warren/adopt/%2F/mine": "",
		"POST queues/%2F/theirs/get":             `{"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}`,
		"POST exchanges/%2F/amq.default/publish": `{"routing_key": "mine", "properties": {}, "payload": "", "payload_encoding": "string"}`,
	} {
		c.do(line, body).is(401, `"error":"not_authorised"`)
	}
	r.shows("queues?columns=name,messages", `[{"name":"mine","messages":0},{"name":"theirs","messages":1}]`)
}
