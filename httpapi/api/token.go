package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

// TokenRequest says what a token is to allow.
type TokenRequest struct {
	Publish []Target `json:"publish,omitempty"`
	Consume []Target `json:"consume,omitempty"`
	TTL     Duration `json:"ttl,omitempty" doc:"An hour by default."`
	Subject string   `json:"subject,omitempty" doc:"Owns the token's jobs and idempotency keys; random by default."`
}

// Token answers a TokenRequest.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// Target is a queue, written as its name, or else an ExchangeTarget.
type Target struct {
	Queue string
	ExchangeTarget
}

// ExchangeTarget is an exchange with a topic pattern for its keys.
type ExchangeTarget struct {
	Exchange string `json:"exchange"`
	Key      string `json:"key,omitempty"`
}

// MarshalJSON writes a string or an object.
func (t Target) MarshalJSON() ([]byte, error) {
	if t.Queue != "" {
		return json.Marshal(t.Queue)
	}
	return json.Marshal(t.ExchangeTarget)
}

// UnmarshalJSON reads a string or an object.
func (t *Target) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &t.Queue) == nil {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(&t.ExchangeTarget); err != nil {
		return fmt.Errorf(`a target is a queue's name or {"exchange", "key"}: %w`, err)
	}
	return nil
}
