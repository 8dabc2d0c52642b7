package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/segmentio/encoding/json"
)

// overHTTP is net/http on warren's messaging API or, where there is none, on RabbitMQ's management API.
type overHTTP struct{}

// httpSenders publish side by side, since each waits for its answers.
const httpSenders = 8

type httpClient struct {
	*trial
	http.Client
	host      string
	messaging bool
}

var errNotFound = errors.New("the broker answered 404")

func (t *trial) dialHTTP() (*httpClient, error) {
	host, err := t.broker.host("http")
	if err != nil {
		return nil, err
	}
	c := &httpClient{trial: t, host: host, Client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: httpSenders}}}
	context.AfterFunc(t.ctx, c.CloseIdleConnections)
	_, err = c.do(http.MethodGet, "/v1/openapi.json", nil)
	if c.messaging = err == nil; errors.Is(err, errNotFound) {
		err = nil
	}
	return c, err
}

func (c *httpClient) do(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, "http://"+c.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.broker.user, c.broker.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("the broker answered %s: %.200q", response.Status, answer)
	}
	return answer, err
}

func post[T any](c *httpClient, path string, body []byte) (answer T, err error) {
	text, err := c.do(http.MethodPost, path, body)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}

func (overHTTP) senders(r *route) ([]sender, error) {
	c, err := r.dialHTTP()
	if err != nil {
		return nil, err
	}
	path := "/v1/queues/" + r.queues[0] + "/messages?persistent=false&vhost=" + url.QueryEscape(r.broker.vhost)
	if !c.messaging {
		path = "/api/exchanges/" + url.PathEscape(r.broker.vhost) + "/amq.default/publish"
	}
	send := func(_ int64, body []byte) error {
		if !c.messaging {
			body = fmt.Appendf(nil, `{"routing_key":"%s","properties":{},"payload_encoding":"string","payload":"%s"}`, r.queues[0], body)
		}
		_, err := c.do(http.MethodPost, path, body)
		return err
	}
	return slices.Repeat([]sender{{send: send}}, httpSenders), nil
}

func (overHTTP) consume(r *route) error {
	c, err := r.dialHTTP()
	switch {
	case err != nil:
	case c.messaging:
		r.spawn(func() error { return r.receiveLoop(c) })
	default:
		r.spawn(func() error { return r.managementLoop(c) })
	}
	return err
}

// receiveLoop acks each batch with the request for the next.
func (r *route) receiveLoop(c *httpClient) error {
	type batch struct {
		Messages []struct{ Lease, Body string }
	}
	path := "/v1/queues/" + r.queues[0] + "/receive?max=100&wait=60s&vhost=" + url.QueryEscape(r.broker.vhost)
	for leases := []string{}; ; {
		acks, err := json.Marshal(map[string][]string{"ack": leases})
		if err != nil {
			return err
		}
		answer, err := post[batch](c, path, acks)
		if err != nil {
			return err
		}
		leases = leases[:0]
		for _, m := range answer.Messages {
			if err := r.accept([]byte(m.Body)); err != nil {
				return err
			}
			leases = append(leases, m.Lease)
		}
	}
}

func (r *route) managementLoop(c *httpClient) error {
	path := "/api/queues/" + url.PathEscape(r.broker.vhost) + "/" + r.queues[0] + "/get"
	for {
		messages, err := post[[]struct{ Payload string }](c, path, []byte(`{"count":100,"ackmode":"ack_requeue_false","encoding":"auto"}`))
		if err != nil {
			return err
		}
		for _, m := range messages {
			if err := r.accept([]byte(m.Payload)); err != nil {
				return err
			}
		}
	}
}
