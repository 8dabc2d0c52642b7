package webhook

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

func TestSignatureMatchesThePublishedVector(t *testing.T) {
	key, err := parseSecret(secretPrefix + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	if err != nil {
		t.Fatal(err)
	}
	got := sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	equal(t, "signature", got, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
}

func TestMessageCannotForgeAHeader(t *testing.T) {
	g := new(target)
	inFakeTime(t, g, func(t *testing.T, r *rig) {
		const text = "x\r\nAuthorization: é\x00"
		headers := message.Table(nil).Append("Authorization", message.String("x")).Append(text, message.String(text))
		props := persistent.WithText(message.ContentType, text).WithText(message.MessageID, text).WithHeaders(headers)
		r.publish(message.New("", "q", props, nil))
		r.put(core.Webhook{})
		pass(time.Second)
		r.expectQueue("q", 0, 0, 0)
		h := g.seen()[0].header
		equal(t, "Authorization", h.Get("Authorization"), "")
		equal(t, "Content-Type", h.Get("Content-Type"), "application/octet-stream")
		id, _ := url.PathUnescape(h.Get("Warren-Message-Id"))
		equal(t, "message id", id, text)
		form, _ := url.ParseQuery(h.Get("Warren-Headers"))
		equal(t, "headers", form, url.Values{"Authorization": {"x"}, text: {text}})
	})
}

func TestLargeHeadersAreOmitted(t *testing.T) {
	headers := message.Table(nil).Append("big", message.String(strings.Repeat("x", maxHeadersBytes)))
	h := http.Header{}
	describe(h, message.New("logs", "a.b", persistent.WithHeaders(headers).WithText(message.ContentType, "text/plain; charset=utf-8"), nil))
	equal(t, "headers", h, http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "Warren-Exchange": {"logs"}, "Warren-Key": {"a.b"}, "Warren-Headers-Omitted": {"1"},
	})
}

func FuzzDescribe(f *testing.F) {
	f.Add("a\r\nb: c")
	f.Fuzz(func(t *testing.T, text string) {
		props := persistent.WithHeaders(message.Table(nil).Append(text, message.String(text)))
		for _, field := range []message.Field{message.ContentType, message.ContentEncoding, message.MessageID, message.ReplyTo} {
			props = props.WithText(field, text)
		}
		h := http.Header{}
		describe(h, message.New(text, text, props, nil))
		for name := range h {
			if !printable([]byte(h.Get(name))) {
				t.Errorf("%s: %q", name, h.Get(name))
			}
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	known := map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "90": 90 * time.Second, "99999999999999999999999": longestRetryAfter,
		"Tue, 01 Jan 2030 00:02:00 GMT": 2 * time.Minute, "Mon, 01 Jan 2001 00:00:00 GMT": 0,
	}
	for value := range known {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got := retryAfter(value, now)
		if want, ok := known[value]; ok && got != want || got < 0 || got > longestRetryAfter {
			t.Errorf("retryAfter(%q) = %s", value, got)
		}
	})
}
