// Package client speaks the HTTP messaging and management APIs, for the commands.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/httpapi/api"
)

// Config says where the broker is and how to log in.
type Config struct {
	URL   string // with a user and password, or else as guest
	Token string // replaces them
	VHost string
	CA    []byte // PEM; the system's roots if nil
	// URLFlag and CAFlag are where errors say that those two come from: --url and --ca unless set.
	URLFlag, CAFlag string
	// RetryFor is how long a request is repeated while the broker is busy or, having answered before, away.
	RetryFor time.Duration
	// Notes receives warnings, a line each.
	Notes io.Writer
	// Transport, if not nil, replaces the network.
	Transport http.RoundTripper
}

// Client is safe for concurrent use.
type Client struct {
	config  Config
	base    string // holds no password, so errors can show it
	user    *url.Userinfo
	reached atomic.Bool
}

const (
	ownURLFlag    = "--url"
	answerTimeout = 2 * time.Minute
	// With answerTimeout, this keeps a retry within the 10 minutes that an idempotency key lasts.
	maxRetryFor = 5 * time.Minute
)

// New checks a configuration. It does not connect.
func New(config Config) (*Client, error) {
	config.URLFlag, config.CAFlag = cmp.Or(config.URLFlag, ownURLFlag), cmp.Or(config.CAFlag, "--ca")
	u, err := url.Parse(config.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("%s must be the broker's HTTP address, http[s]://USER:PASSWORD@HOST:PORT, with special characters percent-encoded", config.URLFlag)
	}
	if config.RetryFor > maxRetryFor {
		return nil, fmt.Errorf("--retry-for can be at most %s", api.Duration(maxRetryFor))
	}
	if config.Transport == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = answerTimeout, transport.MaxIdleConns
		if config.CA != nil {
			transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
			if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CA) {
				return nil, fmt.Errorf("%s: the file holds no PEM certificate", config.CAFlag)
			}
		}
		config.Transport = transport
	}
	c := &Client{config: config, user: cmp.Or(u.User, url.UserPassword("guest", "guest"))}
	u.User = nil
	c.base = strings.TrimSuffix(u.String(), "/")
	return c, nil
}

// URL returns the broker's address, with the user and password that log in unless there is a token.
func (c *Client) URL() *url.URL {
	u, _ := url.Parse(c.base) // it came from a URL
	u.User = c.user
	return u
}

func (c *Client) note(text string) {
	if c.config.Notes != nil {
		_, _ = fmt.Fprintln(c.config.Notes, "warren:", text) // there is nowhere else to say it
	}
}

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         []byte
}

// route is the path of a queue or an exchange, or of something under it.
func route(kind, name, under string) string {
	return "/v1/" + kind + "/" + segment(name) + under
}

func segment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

func post[Body any](path string, body Body) (request, error) {
	encoded, err := json.Marshal(body)
	return request{method: http.MethodPost, path: path, header: http.Header{"Content-Type": {"application/json"}}, body: encoded}, err
}

// Status returns the HTTP status with which the broker refused a call, or 0.
func Status(err error) int {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p.Status
	}
	return 0
}

// call is for requests that are safe to repeat.
func call[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	err = c.persist(ctx, func() error {
		answer, err = callOnce[Answer](ctx, c, r)
		return err
	})
	return answer, err
}

func callOnce[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	body, err := c.fetch(ctx, r)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("%s: %w", c.stranger(), err)
	}
	return answer, nil
}

// fetch sends a request once, and reads the whole answer.
func (c *Client) fetch(ctx context.Context, r request) ([]byte, error) {
	resp, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, c.unreachable(err)
	}
	return body, nil
}

// open sends a request once, and returns an answer only if it is a success.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	query := url.Values{}
	if maps.Copy(query, r.query); c.config.VHost != "" && strings.HasPrefix(r.path, "/v1/") {
		query.Set("vhost", c.config.VHost)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = query.Encode()
	if maps.Copy(req.Header, r.header); c.config.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.Token)
	} else {
		password, _ := c.user.Password()
		req.SetBasicAuth(c.user.Username(), password)
	}
	if len(r.body) > maxBatchBytes {
		req.Header.Set("Expect", "100-continue") // or a refusal could be lost in a broken pipe
	}
	resp, err := c.config.Transport.RoundTrip(req) // which follows no redirect
	if err != nil {
		return nil, c.unreachable(err)
	}
	c.reached.Store(true)
	if resp.StatusCode/100 != 2 {
		defer func() { _ = resp.Body.Close() }()
		return nil, c.refusal(resp)
	}
	return resp, nil
}

func (c *Client) stranger() string {
	return c.base + " does not answer as a broker's HTTP API does: check " + c.config.URLFlag
}

func (c *Client) unreachable(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%s: %w; %s names the certificates to trust", c.base, err, c.config.CAFlag)
	case c.reached.Load():
		return passing{error: fmt.Errorf("lost the broker at %s: %w", c.base, err)}
	case c.config.URLFlag != ownURLFlag:
		return fmt.Errorf("no answer from a broker at %s (%w): give its management API's address with %s", c.base, err, c.config.URLFlag)
	}
	return fmt.Errorf("no answer from a broker at %s (%w): start one with `warren serve`, or give its HTTP address with --url", c.base, err)
}

func (c *Client) refusal(resp *http.Response) error {
	var said struct{ Detail, Reason string }                             // by the messaging and the management API
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&said) // any other body leaves both empty
	if resp.StatusCode == http.StatusUnauthorized {
		err := problem(resp.StatusCode, cmp.Or(said.Detail, said.Reason, "the login was refused"))
		if c.config.URLFlag != ownURLFlag {
			return fmt.Errorf("%w; give an administrator's name and password in %s", err, c.config.URLFlag)
		}
		return fmt.Errorf("%w; give the user and password in --url, or a --token", err)
	}
	if said.Reason == http.StatusText(http.StatusNotFound) {
		said.Reason = "it does not exist"
	}
	err := problem(resp.StatusCode, cmp.Or(said.Detail, said.Reason, c.stranger()))
	if isPassing(resp.StatusCode) {
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16) // 0 leaves it to the backoff
		return passing{err, time.Duration(seconds) * time.Second}
	}
	return err
}

func problem(status int, detail string) error {
	return &api.Problem{Title: http.StatusText(status), Status: status, Detail: Visible(detail)}
}
