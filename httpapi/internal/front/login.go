package front

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/transports"
)

// Login checks the request's Authorization header or, failing a Bearer there, the given token.
func (r *Request) Login(broker *core.Broker, rules transports.WebRules, token string) (core.Identity, error) {
	credentials := core.Credentials{From: rules.Peer(r.R).GuestFrom()}
	if scheme, bearer, _ := strings.Cut(r.R.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		credentials.Token = strings.TrimSpace(bearer)
	}
	if credentials.Token = cmp.Or(credentials.Token, token); credentials.Token == "" {
		var ok bool
		if credentials.User, credentials.Password, ok = r.R.BasicAuth(); !ok {
			return core.Identity{}, r.challenge("log in with Basic, as curl -u USER:PASSWORD does, or with Authorization: Bearer TOKEN")
		}
		if !mayUsePassword(rules, r.R) {
			return core.Identity{}, Problem(http.StatusForbidden,
				"a page of another site cannot log in with a password: give it a token, or name its origin with --allow-origin")
		}
	}
	id, err := broker.Login(credentials)
	if errors.Is(err, core.ErrLoginBusy) {
		return id, Problem(http.StatusTooManyRequests, "%v", err)
	} else if err != nil {
		return id, r.challenge(err.Error())
	}
	return id, nil
}

func (r *Request) challenge(detail string) error {
	h := r.W.Header()
	// A browser would ask for a password, and then add it to other sites' requests.
	if !strings.HasPrefix(r.R.UserAgent(), "Mozilla/") {
		h.Add("WWW-Authenticate", `Basic realm="warren", charset="UTF-8"`)
	}
	h.Add("WWW-Authenticate", `Bearer realm="warren"`)
	return Problem(http.StatusUnauthorized, "%s", detail)
}

// mayUsePassword is false where a browser may have added a password that it
// remembers to the request of a page that nobody has vouched for.
func mayUsePassword(rules transports.WebRules, r *http.Request) bool {
	if r.Header.Get("Origin") != "" {
		return rules.Knows(r)
	}
	site := r.Header.Get("Sec-Fetch-Site") // an image or a link has no Origin
	return site != "cross-site" && site != "same-site"
}
