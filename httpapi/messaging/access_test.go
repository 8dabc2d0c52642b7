package messaging_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/httpapi/api"
	"github.com/warrenmq/warren/httpapi/messaging"
	"github.com/warrenmq/warren/internal/brokertest"
)

// status returns that of a call, without waiting for a stream's end.
func (c client) status(call, body string) int {
	c.t.Helper()
	resp, err := c.request(c.t.Context(), call, strings.NewReader(body))
	check(c.t, err)
	defer func() { _ = resp.Body.Close() }()
	if call == "POST /publish" && resp.StatusCode == 200 {
		data, _ := io.ReadAll(resp.Body)
		return parse[api.PublishResults](c.t, string(data)).Results[0].Status
	}
	return resp.StatusCode
}

func loopback(t *testing.T) []warren.Network {
	var network warren.Network
	check(t, network.UnmarshalText([]byte("127.0.0.1")))
	return []warren.Network{network}
}

// The routes come from the OpenAPI document, so a new one cannot be left out.
func TestEveryRouteChecksItsRights(t *testing.T) {
	b, c := start(t, warren.Config{WebhookAllow: loopback(t)})
	target := httptest.NewServer(http.NotFoundHandler())
	defer target.Close()
	hook := `{"queue": "hooked", "url": "` + target.URL + `"}`
	routes := map[string]struct{ needs, body string }{
		"PUT /queues/{queue}":                 {"c", ""},
		"GET /queues/{queue}":                 {"", ""}, // as a passive declare
		"DELETE /queues/{queue}":              {"c", ""},
		"PUT /exchanges/{exchange}":           {"c", `{"type": "fanout"}`},
		"DELETE /exchanges/{exchange}":        {"c", ""},
		"POST /queues/{queue}/messages":       {"w", ""},
		"POST /exchanges/{exchange}/messages": {"w", ""},
		"POST /publish":                       {"w", `{"messages": [{"queue": "q"}]}`},
		"POST /queues/{queue}/receive":        {"r", ""},
		"POST /queues/{queue}/settle":         {"r", ""},
		"GET /queues/{queue}/events":          {"r", ""},
		"GET /exchanges/{exchange}/events":    {"cwr", ""},
		"PUT /webhooks/{name}":                {"cr", hook},
		"GET /webhooks":                       {"", ""}, // it leaves out those that take more
		"GET /webhooks/{name}":                {"cr", ""},
		"DELETE /webhooks/{name}":             {"cr", ""},
		"POST /queues/{queue}/jobs":           {"w", ""},
		"GET /jobs/{id}":                      {"r", ""},
		"GET /jobs/{id}/events":               {"r", ""},
		"GET /queues/{queue}/messages":        {"r", ""},
		"POST /queues/{queue}/redrive":        {"wr", ""},
		"POST /tokens":                        {"wr", `{"publish": ["q"], "consume": ["q"]}`},
	}
	documented := operations(c)
	delete(documented, "GET /openapi.json")
	equal(t, "routes", slices.Sorted(maps.Keys(documented)), slices.Sorted(maps.Keys(routes)))

	check(t, b.PutUser("ann", "guest"))
	ann, unscoped := c.as("ann", "guest"), c.bearer(c.token(`{}`))
	ann.do("GET /queues/q", "").refused(403, "vhost")
	c.declare("hooked", "")
	for route, r := range routes {
		for _, right := range "cwr-" {
			c.do("PUT /exchanges/x", `{"type": "fanout"}`)
			c.do("PUT /queues/q", `{"bindings": [{"exchange": "x"}]}`)
			c.do("PUT /webhooks/w", hook).expect(200)
			call := strings.NewReplacer("{queue}", "q", "{exchange}", "x", "{name}", "w", "/jobs/{id}", c.submit("q", "")).Replace(route)
			denied := http.StatusForbidden
			if strings.Contains(route, "{id}") {
				denied = http.StatusNotFound
			}
			equal(t, route+" with no login", c.with("Authorization", "").status(call, r.body), 401)
			equal(t, route+" with a token for nothing", unscoped.status(call, r.body), denied)

			all := map[rune]string{'c': ".*", 'w': ".*", 'r': ".*", right: "^$"}
			check(t, b.SetPermissions("ann", "/", warren.Permissions{Configure: all['c'], Write: all['w'], Read: all['r']}))
			got := ann.status(call, r.body)
			if needed := strings.ContainsRune(r.needs, right); needed && got != denied || !needed && got/100 != 2 {
				t.Errorf("%s without the right %c: got %d", route, right, got)
			}
		}
	}
}

func TestLogin(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.as("guest", "wrong").do("GET /queues/q", "").refused(401, "password")
	c.as("guest", "").do("GET /queues/q", "").refused(401, "password")
	c.bearer("nonsense").do("GET /queues/q", "").refused(401, "token")
	token := c.token(`{"consume": ["q"]}`)
	forged := token[:strings.LastIndex(token, ".")+1] + strings.Repeat("A", 43)
	c.bearer(forged).do("GET /queues/q", "").refused(401, "token")

	c.bearer(c.token(`{"consume": ["q"], "ttl": "106751d23h47m16s"}`)).counts("q", 0, 0, 0)

	anonymous := c.with("Authorization", "")
	anonymous.events("/queues/q/events?token=" + token)
	equal(t, "challenges", len(anonymous.do("GET /queues/q", "").header.Values("WWW-Authenticate")), 2)
	equal(t, "a browser's", anonymous.with("User-Agent", "Mozilla/5.0").do("GET /queues/q", "").header.Values("WWW-Authenticate"), []string{`Bearer realm="warren"`})
}

func TestTokenScope(t *testing.T) {
	b, c := start(t, warren.Config{})
	c.declare("secret", `{"bindings": [{"exchange": "amq.topic", "key": "#"}]}`)
	c.declare("inbox", "")
	page := c.bearer(c.token(`{"publish": ["q", {"exchange": "amq.topic", "key": "chat.*"}], "consume": ["inbox", {"exchange": "amq.topic", "key": "news.#"}]}`))
	for call, want := range map[string]int{
		"POST /queues/q/messages":                                      201,
		"POST /queues/q/messages?reply_to=inbox":                       201,
		"POST /queues/q/messages?reply_to=secret":                      403,
		"POST /queues/q/messages?header.CC=secret":                     403,
		"POST /queues/q/messages?header.BCC=q&header.BCC=secret":       403,
		"POST /queues/q/messages?user_id=guest":                        403,
		"POST /queues/q/messages?vhost=other":                          403,
		"POST /queues/inbox/messages":                                  403,
		"POST /exchanges/amq.topic/messages?key=chat.a":                201,
		"POST /exchanges/amq.topic/messages?key=chat.a.b":              403,
		"POST /exchanges/amq.topic/messages?key=chat.a&header.CC=news": 403,
		"POST /queues/inbox/receive":                                   200,
		"POST /queues/inbox/redrive":                                   403,
		"POST /queues/q/receive":                                       403,
		"GET /exchanges/amq.topic/events?key=news.*":                   200,
		"GET /exchanges/amq.topic/events?key=news.a&key=chat.a":        403,
		"GET /exchanges/amq.topic/events":                              403,
		"PUT /queues/q":                                                403,
		"POST /tokens":                                                 403,
	} {
		equal(t, call, page.status(call, ""), want)
	}
	check(t, b.SetPermissions("guest", "/", warren.Permissions{Configure: ".*", Read: ".*"}))
	page.do("POST /queues/q/messages", "").refused(403, "write")
}

func TestTokensDieOnLiveStreams(t *testing.T) {
	for name, end := range map[string]func(*rig) error{
		"expiry":   func(*rig) error { time.Sleep(21 * time.Second); return nil },
		"password": func(r *rig) error { return r.broker.PutUser("guest", "guest") },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				r.declare("jobs", "")
				page := r.bearer(r.token(`{"ttl": "20s", "publish": ["jobs"], "consume": ["q", {"exchange": "amq.topic", "key": "#"}]}`))
				job := page.submit("jobs", "")
				streams := []*stream{page.events(job + "/events"), page.events("/queues/q/events"), page.events(news)}
				streams[0].expect("")
				streams[2].block()
				polls := []<-chan response{page.background(t.Context(), "POST /queues/q/receive?wait=60s"), page.background(t.Context(), "GET "+job+"?wait=60s")}
				synctest.Wait()
				check(t, end(r))
				for _, s := range streams {
					s.fails(403)
				}
				for _, poll := range polls {
					(<-poll).refused(403, "token")
				}
				page.do("POST /queues/q/receive", "").refused(401, "token")
			})
		})
	}
}

func TestALostRightEndsAStream(t *testing.T) {
	b, c := start(t, warren.Config{})
	stream := c.events("/queues/q/events")
	check(t, b.SetPermissions("guest", "/", warren.Permissions{}))
	stream.fails(403)
}

func TestOrigins(t *testing.T) {
	const app, evil = "https://app.example.com", "https://evil.example.com"
	b, c := start(t, warren.Config{AllowOrigin: []string{app}})
	check(t, b.PutUser("ann", "guest"))
	check(t, b.SetPermissions("ann", "/", everything))
	page := c.bearer(c.token(`{"publish": ["q"]}`))

	h := c.with("Authorization", "").with("Origin", app).do("OPTIONS /queues/q/jobs", "").expect(204).header
	equal(t, "preflight", h.Get("Access-Control-Allow-Origin"), app)
	equal(t, "headers", strings.Contains(h.Get("Access-Control-Allow-Headers"), "Idempotency-Key"), true)
	equal(t, "credentials", h.Get("Access-Control-Allow-Credentials"), "")
	h = page.with("Origin", app).do("POST /queues/q/jobs", "").expect(202).header
	equal(t, "exposed", h.Get("Access-Control-Expose-Headers"), "Location, Retry-After")
	equal(t, "on an error", page.with("Origin", app).do("GET /nothing", "").header.Get("Access-Control-Allow-Origin"), app)
	c.as("ann", "guest").with("Origin", app).do("GET /queues/q", "").expect(200)
	c.with("Origin", "http://localhost:3000").do("GET /queues/q", "").expect(200)

	for _, origin := range []string{evil, "null"} {
		for _, call := range []string{"OPTIONS /queues/q/messages", "POST /queues/q/messages"} {
			refused := page.with("Origin", origin).do(call, "")
			refused.refused(403, "--allow-origin")
			equal(t, "allowed origin", refused.header.Get("Access-Control-Allow-Origin"), "")
		}
	}
	for name, value := range map[string]string{"Origin": app, "Host": "rebound.example.com", "X-Forwarded-For": "192.0.2.1"} {
		c.with(name, value).do("GET /queues/q", "").refused(401, "loopback")
	}
	c.as("ann", "guest").with("Sec-Fetch-Site", "cross-site").do("GET /queues/q/events", "").refused(403, "token")
	c.counts("q", 1, 0, 0)
}

func TestAnyOriginMeansTokensOnly(t *testing.T) {
	_, c := start(t, warren.Config{AllowOrigin: []string{"*"}})
	page := c.with("Origin", "https://any.example.com")
	page.bearer(c.token(`{"publish": ["q"]}`)).send("q", "allowed")
	page.do("POST /queues/q/messages", "").refused(403, "token")
}

func TestWebhookRoutes(t *testing.T) {
	posted := make(chan string, 10)
	b, c := start(t, warren.Config{WebhookAllow: loopback(t)})
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == "bad" {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusInternalServerError)
		}
		posted <- string(body)
	}))
	defer target.Close()
	put := func(more string) string {
		return decode[api.WebhookSecret](c.do("PUT /webhooks/w", `{"queue": "q", "url": "http://ann:hidden@`+target.Listener.Addr().String()+`"`+more+`}`), 200).Secret
	}
	first := put("")
	equal(t, "secret of a repeated PUT", put(""), first)
	secret := put(`, "rotate_secret": true, "concurrency": 2, "timeout": "5s"`)
	equal(t, "rotated", secret != first && strings.HasPrefix(secret, "whsec_"), true)

	b.Restart()
	c = newClient(t, &http.Transport{}, b.Addr("http"))
	for _, body := range []string{"good", "bad"} {
		c.send("q", body)
		equal(t, "posted", brokertest.Receive(t, posted), body)
	}
	var hook messaging.Webhook
	brokertest.Eventually(t, "both outcomes", func() bool {
		answer := c.do("GET /webhooks/w", "")
		equal(t, "secret shown", strings.Contains(answer.body, secret) || strings.Contains(answer.body, "hidden"), false)
		hook = decode[messaging.Webhook](answer, 200)
		return hook.Delivered == 1 && len(hook.Failures) == 1
	})
	equal(t, "settings", []int{hook.Concurrency, int(time.Duration(hook.Timeout).Seconds()), hook.Failures[0].Status}, []int{2, 5, 500})
	equal(t, "listed", decode[messaging.Webhooks](c.do("GET /webhooks", ""), 200).Webhooks[0].URL, hook.URL)
	check(t, b.PutUser("bob", "guest"))
	check(t, b.SetPermissions("bob", "/", warren.Permissions{Read: ".*"}))
	c.as("bob", "guest").do("GET /webhooks", "").is(200, `{"webhooks":[]}`)
	c.do("DELETE /webhooks/w", "").expect(204)
	equal(t, "consumers", c.inspect("q").Consumers, 0)
	c.counts("q", 0, 0, 1)
}

func TestAWebhookToLoopbackNeedsTheSetting(t *testing.T) {
	b, c := start(t, warren.Config{})
	c.do("PUT /webhooks/w", `{"queue": "q", "url": "http://`+b.Addr("http")+`/healthz"}`).refused(400, "--webhook-allow")
}

func TestTokenReadsAStreamOnlyAlone(t *testing.T) {
	_, c := start(t, warren.Config{})
	c.declare("log", `{"arguments": {"x-queue-type": "stream"}}`)
	page := c.bearer(c.token(`{"consume": ["log"]}`))
	page.do("POST /queues/log/receive?offset=first", "").expect(200)
	page.do("POST /queues/log/receive?group=backend", "").refused(403, "stream group 'backend'")
}
