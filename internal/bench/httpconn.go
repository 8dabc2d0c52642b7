package bench

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// httpConn is an HTTP/1.1 connection for one goroutine. It writes requests from a prepared start
// and reuses its buffers, which costs a fraction of what net/http's client does.
type httpConn struct {
	*conn
	in     *bufio.Reader
	out    []byte
	answer bytes.Buffer
}

func (t *trial) dialHTTP() (*httpConn, error) {
	c, err := t.target.others[schemeHTTP].connect(t.ctx, t.opts, &t.reads)
	if err != nil {
		return nil, err
	}
	c.reads.Add(1)
	return &httpConn{conn: c, in: bufio.NewReader(c.sock)}, nil
}

func (t *trial) dialHTTPs(n int) ([]*httpConn, error) {
	conns := make([]*httpConn, n)
	return conns, t.each(n, func(i int) (err error) {
		conns[i], err = t.dialHTTP()
		return err
	})
}

// request is a request up to the value of its Content-Length.
type request []byte

func (t *trial) request(method, path, contentType string) request {
	e := t.target.others[schemeHTTP]
	login := base64.StdEncoding.EncodeToString([]byte(e.user + ":" + e.password))
	return fmt.Appendf(nil, "%s %s%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Basic %s\r\nContent-Type: %s\r\nContent-Length: ",
		method, e.path, path, e.address, login, contentType)
}

const (
	typeJSON = "application/json"
	typeText = "text/plain"
)

// v1 returns a path of the messaging API. Each parameter is NAME=VALUE.
func (t *trial) v1(path string, parameters ...string) string {
	if t.target.vhost != "/" {
		parameters = append(parameters, "vhost="+url.QueryEscape(t.target.vhost))
	}
	separator := "?"
	for _, p := range parameters {
		path, separator = path+separator+p, "&"
	}
	return "/v1/" + path
}

func (l lane) path() string { return "queues/" + l.queues[0] }

func (c *httpConn) send(r request, body []byte) error {
	c.out = strconv.AppendInt(append(c.out[:0], r...), int64(len(body)), 10)
	c.out = append(append(c.out, "\r\n\r\n"...), body...)
	return c.write(c.out)
}

// statusError is an answer with another status than was due.
type statusError struct {
	status int
	body   string
}

func (e statusError) Error() string {
	return fmt.Sprintf("the broker answered %d %.300q", e.status, e.body)
}

// response reads an answer up to its body.
func (c *httpConn) response(status int) (body io.Reader, err error) {
	response, err := http.ReadResponse(c.in, nil) //nolint:bodyclose // the body holds nothing but c
	if err != nil {
		return nil, fmt.Errorf("read from the broker: %w", err)
	}
	c.reads.Add(1)
	if c.answer.Reset(); response.StatusCode != status {
		_, _ = c.answer.ReadFrom(response.Body) // the status is the error, whatever comes of this
		return nil, statusError{response.StatusCode, c.answer.String()}
	}
	return response.Body, nil
}

// receive returns the body of the next answer, which is valid until the call after.
func (c *httpConn) receive(status int) ([]byte, error) {
	body, err := c.response(status)
	if err != nil {
		return nil, err
	}
	_, err = c.answer.ReadFrom(body)
	return c.answer.Bytes(), err
}

func (c *httpConn) do(r request, body []byte, status int) ([]byte, error) {
	if err := c.send(r, body); err != nil {
		return nil, err
	}
	return c.receive(status)
}

// doJSON decodes an answer of status 200.
func doJSON[T any](c *httpConn, r request, body []byte) (answer T, err error) {
	text, err := c.do(r, body, http.StatusOK)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(text, &answer)
	return answer, err
}

// textsOf yields the values of one key, given in quotes, wherever it is in a JSON document. They
// must be strings with no quote in them. Decoding the document would cost more than making it.
func textsOf(doc []byte, key string) iter.Seq[[]byte] {
	quote := []byte{'"'}
	return func(yield func([]byte) bool) {
		for rest := doc; ; {
			_, rest, _ = bytes.Cut(rest, []byte(key))
			_, rest, _ = bytes.Cut(rest, quote)
			text, after, found := bytes.Cut(rest, quote)
			if rest = after; !found || !yield(text) {
				return
			}
		}
	}
}

const (
	bodyKey  = `"body"`
	leaseKey = `"lease"`
)

// appendAcks appends the request body that acks the messages of a receive's answer.
func appendAcks(buf, answer []byte) []byte {
	buf = append(buf, `{"ack":[`...)
	for lease := range textsOf(answer, leaseKey) {
		buf = append(append(append(buf, '"'), lease...), '"', ',')
	}
	return append(bytes.TrimSuffix(buf, []byte{','}), "]}"...)
}
