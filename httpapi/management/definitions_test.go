package management_test

import (
	"mime/multipart"
	"strings"
	"testing"

	"github.com/warrenmq/warren/httpapi/management"
)

func TestAFaultyFileChangesNothing(t *testing.T) {
	r := start(t, management.Options{})
	r.do("PUT queues/%2F/old", "").is(201)
	before := r.do("GET definitions", "").body
	for fault, named := range map[string]string{
		`"queues": [{"name": "q", "arguments": {"x-message-ttl": -1}}]`:                       "queue 'q' in vhost 'v'",
		`"queues": [{"name": "old", "vhost": "/"}]`:                                           "queue 'old' in vhost '/'",
		`"queues": [{"name": "q", "durable": "perhaps"}]`:                                     "queue 'q' in vhost 'v'",
		`"queues": [{"name": "q", "vhost": "none"}]`:                                          "queue 'q' in vhost 'none'",
		`"bindings": [{"source": "x", "destination": "none"}]`:                                "'none'",
		`"policies": [{"name": "p", "pattern": "(", "definition": {"max-length": 1}}]`:        "policy 'p' in vhost 'v'",
		`"permissions": [{"user": "nobody", "configure": "", "write": "", "read": ""}]`:       "'nobody'",
		`"topic_permissions": [{"user": "u", "exchange": "x", "write": "(", "read": "fine"}]`: "user 'u'",
	} {
		file := `{"vhosts": [{"name": "v"}], "users": [{"name": "u"}], "exchanges": [{"name": "x"}], "global_parameters": [{"name": "cluster_name", "value": "c"}], ` + fault + `}`
		r.do("POST definitions", file).is(400, named)
		r.do("POST warren/import?partial=true&dry_run=true", file).is(200, `"skipped":[{"entry"`, named)
		r.shows("definitions", before)
	}
	r.do("POST warren/import?partial=true", `{"queues": [{"name": "old"}, {"durable": true}, {"name": "new"}]}`).is(200, "queue 'old'", "number 2")
	r.do("GET queues/%2F/new", "").is(200)
}

func TestCountsLeaveOutFaultyEntries(t *testing.T) {
	r := start(t, management.Options{})
	r.do("POST warren/import?partial=true", `{
		"vhosts": [{"name": "v", "default_queue_type": "odd"}], "users": [{"name": ""}], "parameters": [{"component": "vhost-limits", "value": {}}],
		"permissions": [{"user": "guest", "configure": "", "write": "", "read": ""}], "topic_permissions": [{"user": "guest", "exchange": "x", "write": "", "read": ""}],
		"policies": [{"name": "p", "pattern": "", "definition": {"expires": 1}}], "exchanges": [{"name": "x"}],
		"queues": [{"name": "q"}, {"name": "q", "vhost": "/"}], "bindings": [{"source": "x", "destination": "q"}]}`).is(200,
		`{"bindings":0,"exchanges":0,"limits":0,"permissions":0,"policies":0,"queues":1,"topic_permissions":0,"users":0,"vhosts":0}`)
}

const installation = `{
	"users": [{"name": "slow", "password": "pass", "tags": ["management"]}, {"name": "locked"}],
	"vhosts": [{"name": "v", "description": "d", "tags": ["t"]}],
	"permissions": [{"user": "slow", "configure": "a", "write": "b", "read": "c"}],
	"topic_permissions": [{"user": "slow", "exchange": "amq.topic", "write": "w", "read": "r"}],
	"global_parameters": [{"name": "cluster_name", "value": "c"}],
	"parameters": [{"component": "vhost-limits", "name": "limits", "value": {"max-queues": 9}}],
	"policies": [{"name": "p", "pattern": "q", "apply-to": "queues", "priority": 2, "definition": {"max-length": 7}}],
	"exchanges": [{"name": "x", "type": "x-delayed-message", "arguments": {"x-delayed-type": "headers"}}],
	"queues": [{"name": "q", "arguments": {"x-message-ttl": 1000, "x-retry-delay": "50", "x-retry-multiplier": 2.0}}],
	"bindings": [{"source": "x", "destination": "q", "arguments": {"i": 1, "f": 1.0, "s": "1", "b": true, "n": null, "t": {"$timestamp": 5}, "l": [{"$base64": "/w=="}]}}]}`

func TestAnExportImportsAgain(t *testing.T) {
	from := start(t, management.Options{})
	to := newRig(t, management.Options{})
	from.do("POST definitions", installation).is(204)
	whole := from.do("GET definitions", "").is(200, `"hashing_algorithm":"pbkdf2_sha256"`,
		`{"i":1,"f":1.0,"s":"1","b":true,"n":null,"t":{"$timestamp":5},"l":[{"$base64":"/w=="}]}`, `"x-retry-delay":"50","x-retry-multiplier":2.0`).body
	for _, r := range []*rig{to, to, from} {
		r.do("POST definitions", whole).is(204)
		equal(t, "export", r.do("GET definitions", "").body, whole)
	}
	equal(t, "users", to.broker.Users(), from.broker.Users())
	to.as("slow", "pass").do("GET whoami", "").is(200)

	one := from.do("GET definitions/v", "").is(200).body
	to.do("PUT vhosts/other", `{"default_queue_type": "quorum"}`).is(201)
	to.do("POST definitions/other", one).is(204)
	to.shows("definitions/other", one)
	to.shows("queues/other/q?columns=type,policy", `{"type":"classic","policy":"p"}`)
}

func TestWhatIsSkippedIsNamed(t *testing.T) {
	r := start(t, management.Options{})
	var body strings.Builder
	form := multipart.NewWriter(&body)
	check(t, form.WriteField("redirect", "x"))
	check(t, form.WriteField("file", `{"policies": [{"name": "p", "pattern": "", "definition": {"ha-mode": "all", "max-length": 1}}]}`))
	check(t, form.Close())
	upload := r.with("Content-Type", form.FormDataContentType())
	upload.do("POST definitions", body.String()[:body.Len()-80]).is(400, "no whole part")
	upload.do("POST definitions", body.String()).is(200, `"skipped":[{"entry":"key 'ha-mode' of policy 'p' in vhost '/'"`)
	r.shows("policies/%2F/p?columns=definition", `{"definition":{"max-length":1}}`)
}
