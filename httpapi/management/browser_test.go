package management_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/warrenmq/warren/httpapi/management"
	"github.com/warrenmq/warren/transports"
)

func TestOtherSitesCannotUseARememberedPassword(t *testing.T) {
	r := start(t, management.Options{Web: transports.WebRules{AllowOrigins: []string{"https://friend.example", "*"}}})
	admin := r.user("admin", "/", "administrator")
	const create = `{"vhosts": [{"name": "forged"}]}`
	admin.with("Origin", "https://other.example").with("Content-Type", "text/plain").do("POST definitions", create).is(403, "--allow-origin")
	admin.with("Origin", "null").do("POST definitions", create).is(403)
	admin.with("Sec-Fetch-Site", "cross-site").do("GET definitions", "").is(403)
	admin.with("Sec-Fetch-Site", "same-site").do("POST definitions", create).is(403)
	r.do("GET vhosts/forged", "").is(404)

	got := admin.with("Origin", "https://friend.example").do("POST definitions", create).is(204)
	equal(t, "allowed origin", got.header.Get("Access-Control-Allow-Origin"), "https://friend.example")
	equal(t, "credentials", got.header.Get("Access-Control-Allow-Credentials"), "")
	admin.with("Origin", r.base).with("Sec-Fetch-Site", "same-origin").do("GET whoami", "").is(200)
}

func TestGuestAndOriginRules(t *testing.T) {
	r := start(t, management.Options{})
	ticket := r.with("Authorization", "Bearer "+decode[struct{ Token string }](r.do("POST warren/login", "")).Token)
	for _, c := range []client{r.client, ticket} {
		c.do("GET whoami", "").is(200, `"name":"guest"`)
		c.with("Host", "rebound.example").do("GET whoami", "").is(401, "guest")
		c.with("X-Forwarded-For", "127.0.0.1").do("GET whoami", "").is(401, "guest")
		c.with("Origin", "https://other.example").do("GET whoami", "").is(403, "--allow-origin")
	}
	nobody := r.with("Authorization", "")
	equal(t, "challenge", nobody.do("GET whoami", "").is(401, `"not_authorized"`).header.Get("WWW-Authenticate"), `Basic realm="warren", charset="UTF-8"`)
	equal(t, "a browser's", nobody.with("User-Agent", "Mozilla/5.0").do("GET whoami", "").header["Www-Authenticate"], []string{`Bearer realm="warren"`})
	nobody.do("GET no/such/route", "").is(401)
}

func TestATicketFollowsItsUser(t *testing.T) {
	r := start(t, management.Options{})
	c := r.with("Authorization", "Bearer "+decode[struct{ Token string }](r.user("u", "/", "administrator").do("POST warren/login", "")).Token)
	user := c.do("GET users/u", "").is(200).body
	r.do("PUT users/u", strings.Replace(user, "administrator", "management", 1)).is(204)
	c.do("GET users", "").is(401, "Not administrator user")
	c.do("GET whoami", "").is(200)
	r.do("PUT users/u", `{"tags": "management"}`).is(204)
	c.do("GET whoami", "").is(401, "not_authorized")
}

// Each request announces a body and sends none, so an answer shows that none was awaited.
func TestRefusalsComeBeforeTheBody(t *testing.T) {
	r := start(t, management.Options{})
	manager := r.user("m", "/", "management")
	for _, test := range []struct {
		who           client
		line          string
		bytes, status int
	}{
		{manager, "PUT /api/users/u", 100, 401},
		{manager, "POST /api/definitions", 100, 401},
		{r.client, "PUT /api/users/u", 1<<20 + 1, 413},
		{r.client, "POST /api/exchanges/%2F/amq.direct/publish", 64<<20 + 1, 413},
		{r.client, "POST /api/definitions", 128<<20 + 1, 413},
		{r.client, "POST /api/warren/adopt/%2F/q", 192<<20 + 1, 413},
	} {
		conn, err := net.Dial("tcp", r.web.Listener.Addr().String())
		check(t, err)
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n",
			test.line, test.who.header.Get("Authorization"), test.bytes)
		check(t, err)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		equal(t, test.line, res.StatusCode, test.status)
		_, _ = conn.Close(), res.Body.Close()
	}
}
