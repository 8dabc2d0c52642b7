package api

import "time"

// Message is a message as a consumer sees it.
type Message struct {
	ID      string `json:"id" doc:"The message_id; empty if its publisher set none."`
	Lease   string `json:"lease,omitempty" doc:"Settles this delivery."`
	Attempt int    `json:"attempt,omitempty" doc:"Which delivery this is, from 1."`
	State   string `json:"state,omitempty" enum:"ready,unacked,delayed" doc:"Only when browsing."`

	Exchange    string `json:"exchange"`
	Key         string `json:"key"`
	ContentType string `json:"content_type,omitempty"`
	Headers     Table  `json:"headers"`

	Persistent      bool       `json:"persistent,omitempty"`
	Redelivered     bool       `json:"redelivered,omitempty"`
	Priority        *uint8     `json:"priority,omitempty"`
	TTL             *Duration  `json:"ttl,omitempty"`
	Group           string     `json:"group,omitempty"`
	ReplyTo         string     `json:"reply_to,omitempty"`
	CorrelationID   string     `json:"correlation_id,omitempty"`
	ContentEncoding string     `json:"content_encoding,omitempty"`
	Type            string     `json:"type,omitempty"`
	AppID           string     `json:"app_id,omitempty"`
	UserID          string     `json:"user_id,omitempty"`
	Timestamp       *time.Time `json:"timestamp,omitempty"`

	Body       *string `json:"body,omitempty" doc:"The body, if it is UTF-8."`
	BodyBase64 []byte  `json:"body_base64,omitempty" doc:"The body, if it is not."`
}

// Bytes returns the body, in whichever form it came.
func (m *Message) Bytes() []byte {
	if m.Body != nil {
		return []byte(*m.Body)
	}
	return m.BodyBase64
}

// ReceiveRequest settles the last batch on the way to the next.
type ReceiveRequest struct {
	Ack []string `json:"ack,omitempty"`
}

// Received answers a receive.
type Received struct {
	Messages []Message `json:"messages"`
	Unknown  []string  `json:"unknown,omitempty" doc:"Those of the acked leases that had already ended."`
}

// Page is part of a queue's content.
type Page struct {
	Messages []Message `json:"messages"`
	Next     string    `json:"next,omitempty" doc:"The after parameter for the next page; absent on the last."`
}

// SettleRequest ends or extends leases.
type SettleRequest struct {
	Ack     []string    `json:"ack,omitempty" doc:"Done: remove them."`
	Reject  []string    `json:"reject,omitempty" doc:"Dead-letter them, or discard them if the queue has no dead-letter exchange."`
	Retry   []Retry     `json:"retry,omitempty" doc:"Failed: deliver them again."`
	Release []string    `json:"release,omitempty" doc:"Not tried: put them back, without a wait and without counting an attempt against the delivery limit."`
	Extend  []Extension `json:"extend,omitempty"`
}

// Retry has a message delivered again.
type Retry struct {
	Lease string    `json:"lease"`
	Delay *Duration `json:"delay,omitempty" doc:"By default, what the queue's retry settings say."`
}

// Extension has a lease end at a new time, counted from now.
type Extension struct {
	Lease string   `json:"lease"`
	For   Duration `json:"for"`
}

// Settled answers a SettleRequest.
type Settled struct {
	Unknown   []string `json:"unknown" doc:"Leases that had already ended."`
	Discarded []string `json:"discarded,omitempty" doc:"Rejected leases whose messages had nowhere to go."`
}

// Gap is the data of the event that says a subscription has missed messages.
type Gap struct {
	Reason string `json:"reason"`
}
