package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/message"
)

const secretPrefix = "whsec_"

// NewSecret returns a signing secret in the form that Standard Webhooks libraries take.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

func parseSecret(secret string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) == 0 {
		return nil, errors.New("its secret is not whsec_ followed by base64")
	}
	return key, nil
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func newRequest(ctx context.Context, target string, key []byte, a attempt) (*http.Request, error) {
	body := a.message.Body()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	h, timestamp := req.Header, strconv.FormatInt(time.Now().Unix(), 10)
	describe(h, a.message)
	h.Set("User-Agent", "warren")
	h.Set("Warren-Attempt", strconv.Itoa(a.number))
	h.Set("Webhook-Id", a.id())
	h.Set("Webhook-Timestamp", timestamp)
	h.Set("Webhook-Signature", sign(key, a.id(), timestamp, body))
	// With this, net/http tries again when a kept connection turns out to be closed.
	h.Set("Idempotency-Key", a.id())
	return req, nil
}

var textProperties = map[string]message.Field{
	"Warren-Message-Id":     message.MessageID,
	"Warren-Correlation-Id": message.CorrelationID,
	"Warren-Reply-To":       message.ReplyTo,
	"Warren-Type":           message.Type,
}

// Servers commonly refuse a header of 8 KiB, which would fail the message for ever.
const maxHeadersBytes = 4 << 10

// describe puts a message's properties in headers. The message chooses no
// header's name, and only printable ASCII gets into a value.
func describe(h http.Header, m message.Message) {
	props := m.Properties()
	h.Set("Content-Type", "application/octet-stream")
	if text, _ := props.Text(message.ContentType); printable(text) {
		h.Set("Content-Type", string(text))
	}
	if text, _ := props.Text(message.ContentEncoding); printable(text) {
		h.Set("Warren-Content-Encoding", string(text)) // not Content-Encoding: a server would decode before it verifies
	}
	escaped := func(name string, text []byte) {
		if len(text) > 0 {
			h.Set(name, url.PathEscape(string(text)))
		}
	}
	escaped("Warren-Exchange", m.Exchange())
	escaped("Warren-Key", m.Key())
	for name, field := range textProperties {
		text, _ := props.Text(field)
		escaped(name, text)
	}
	form := url.Values{}
	for name, value := range props.Headers().All() {
		form.Add(string(name), value.String())
	}
	if encoded := form.Encode(); len(encoded) > maxHeadersBytes {
		h.Set("Warren-Headers-Omitted", strconv.Itoa(len(form)))
	} else if encoded != "" {
		h.Set("Warren-Headers", encoded)
	}
}

func printable(text []byte) bool {
	return len(text) > 0 && !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
