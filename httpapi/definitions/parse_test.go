package definitions

import (
	"bytes"
	_ "embed"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

//go:embed testdata/shop.json
var shop string

func written(t *testing.T, d core.Definitions) string {
	var out bytes.Buffer
	if err := Write(&out, d, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func parsed(t *testing.T, file string) string {
	t.Helper()
	d, skipped, err := Parse([]byte(file), "")
	if err != nil || skipped != nil {
		t.Fatalf("got %v, and skipped %v", err, skipped)
	}
	return written(t, d)
}

func TestACleanFile(t *testing.T) {
	got := parsed(t, shop)
	for _, want := range []string{
		`{"name":"shop","password_hash":"93GPUEIBgMX2JgowmoVRx1p9Ly96q8YxCCSZf8MjaQ40N5X9","hashing_algorithm":"rabbit_password_hashing_sha256","tags":["management","policymaker"],"limits":{}}`,
		`{"name":"café","description":"The shop","tags":["eu"],"default_queue_type":"classic",`,
		`{"user":"shop","vhost":"café","configure":"^orders","write":".*","read":".*"}`,
		`{"vhost":"café","component":"vhost-limits","name":"limits","value":{"max-queues":50}}`,
		`{"vhost":"café","name":"short","pattern":"^orders","apply-to":"queues","definition":{"max-length":1000},"priority":2}`,
		`"durable":true,"auto_delete":false,"arguments":{"x-message-ttl":60000,"x-single-active-consumer":true,"x-dead-letter-routing-key":"7",`,
		`{"name":"mail","vhost":"café","durable":false,"auto_delete":true,`,
		`{"name":"events","vhost":"café","type":"topic","durable":true,`,
		`{"source":"events","vhost":"café","destination":"orders","destination_type":"queue","routing_key":"order.*","arguments":{}}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(shop, with) }
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(shop)
		return text
	}
	want := parsed(t, shop)
	for name, file := range map[string]string{
		"BOM": "\ufeff" + shop, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"CRLF and blank lines":         "\r\n" + replace(`\n`, " \t\r\n\r\n"),
		"numbers and booleans as text": replace(`: (\d+|true|false)`, `: "$1"`),
		"capital booleans":             replace(`: true`, `: "True"`),
		"whole numbers with a point":   replace(`: (\d+)([,}])`, `: $1.0$2`),
		"upper-case keys":              regexp.MustCompile(`"([a-z_]+|apply-to|max-length)":`).ReplaceAllStringFunc(shop, strings.ToUpper),
		"upper-case arguments":         regexp.MustCompile(`"x-[a-z-]+":`).ReplaceAllStringFunc(shop, strings.ToUpper),
		"camel-case keys":              strings.NewReplacer("auto_delete", "autoDelete", "apply-to", "applyTo", "routing_key", "RoutingKey").Replace(shop),
		"capital words":                strings.NewReplacer(`"topic"`, `"Topic"`, `"queue"`, `"Queue"`).Replace(shop),
		"tags as a string":             strings.NewReplacer(`["management", "policymaker"]`, `"management, policymaker,"`, `["eu"]`, `"eu"`).Replace(shop),
		"spaces around a tag":          replace(`"policymaker"`, `" policymaker "`),
		"empty lists for objects":      replace(`\{\}`, `[ ]`),
		"nulls":                        replace(`\{\}|\[\]`, `null`),
		"a lone object for a list":     replace(`"exchanges": \[\s*(.*)\s*\]`, `"exchanges": $1`),
		"optional fields left out": replace(`"vhost": "café", |"durable": true, |"(auto_delete|internal)": false, |, "(arguments|limits)": \{\}|`+
			`"destination_type": "queue", |"hashing_algorithm": "\w+", `, ""),
	} {
		t.Run(name, func(t *testing.T) {
			if file == shop {
				t.Fatal("the file was not changed")
			}
			if diff := cmp.Diff(want, parsed(t, file)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"":                                       "line 1, column 1",
		"{\r\n  \"queues\": [\r\n  {é}]}":        "line 3, column 4",
		"{\"queues\": [],\n}":                    "line 2, column 1",
		"{}\n{}":                                 "line 2, column 1",
		"{\n\"é\": \"caf\xe9\"}":                 "line 2, column 10: the text is not UTF-8",
		`[]`:                                     "want a JSON object, not a list",
		`{"qeues": [{"name": "q"}]}`:             `unknown key "qeues": did you mean "queues"?`,
		`{"user": []}`:                           `did you mean "users"?`,
		`{"queues": [], "Queues": []}`:           `the key "Queues" is given twice`,
		`{"queues": "q"}`:                        `"queues" must be a list, not "q"`,
		`{"queues": [{"name": "q"}, "r"]}`:       `number 2 of "queues": want an object, not "r"`,
		`{"queues": [{"durable": true}]}`:        `number 1 of "queues": "name" is missing`,
		`{"queues": [{"nane": "q"}]}`:            `did you mean "name"?`,
		`{"queues": [{"name": ""}]}`:             `"name" is empty`,
		`{"users": [{"name": "u", "tag": "x"}]}`: `user 'u' (number 1 of "users"): unknown key "tag"`,
		`{"users": [{"name": "u", "password_hash": "?"}]}`:                                `"password_hash" is not base64`,
		`{"users": [{"name": "u", "password": "a"}, {"name": "u", "password": "b"}]}`:     "listed twice",
		`{"queues": [{"name": "q"}, {"name": "q", "durable": false}]}`:                    `queue 'q' in vhost '/' (number 2 of "queues"): it is listed twice`,
		`{"queues": [{"name": "q", "arguments": {"a": 1, "a": 2}}]}`:                      `has the key "a" twice`,
		`{"vhosts": [{"name": "a"}, {"name": "b"}], "queues": [{"name": "q"}]}`:           `"vhost" is missing`,
		`{"policies": [{"name": "p", "pattern": "", "definition": {"max-lengt": 1}}]}`:    `did you mean "max-length"?`,
		`{"policies": [{"name": "p", "pattern": "", "definition": {}, "priority": 1.5}]}`: `"priority" must be a whole number`,
		`{"bindings": [{"source": "x", "destination": "q", "destination_type": "z"}]}`:    "queue or exchange",
	} {
		if _, _, err := Parse([]byte(file), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestWhatHasNoCounterpartIsListed(t *testing.T) {
	d, skipped, err := Parse([]byte(`{
		"comment": "hello",
		"users": [{"name": "old", "password_hash": "AAAA", "hashing_algorithm": "rabbit_password_hashing_md5", "limits": {"max-channels": 1}}],
		"global_parameters": [{"name": "mqtt_port_to_vhost_mapping", "value": {"1883": "/"}}],
		"parameters": [{"component": "shovel", "name": "s", "value": {"src-uri": "amqp://"}}, {"component": "operator_policy", "name": "o", "value": {}}],
		"policies": [
			{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}},
			{"name": "mixed", "pattern": "", "definition": {"federation-upstream-set": "all", "expires": 5}}],
		"exchanges": [{"name": "r", "type": "x-random"}, {"name": "amq.direct"}],
		"queues": [{"name": "q", "args": {"a": 1}}, {"name": "q"}, {"name": "amq.gen-1"}],
		"bindings": [
			{"source": "r", "destination": "q"}, {"source": "amq.rabbitmq.event", "destination": "q"}, {"source": "amq.direct", "destination": "amq.gen-1"},
			{"source": "", "destination": "q", "routing_key": "q"}, {"source": "amq.direct", "destination": "q"}, {"source": "amq.direct", "destination": "q"}]}`), "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range skipped {
		got = append(got, strings.TrimSuffix(s.Entry, " in vhost '/'"))
	}
	if diff := cmp.Diff([]string{
		"password of user 'old'", "limits of user 'old'", "global parameter 'mqtt_port_to_vhost_mapping'", "shovel parameter 's'", "operator_policy parameter 'o'",
		"key 'ha-mode' of policy 'ha'", "policy 'ha'", "key 'federation-upstream-set' of policy 'mixed'", "exchange 'r'",
		`key "args" in queues`, "queue 'q'", "queue 'amq.gen-1'",
		"binding of exchange 'r' to queue 'q' with key ''", "binding of exchange 'amq.rabbitmq.event' to queue 'q' with key ''",
		"binding of exchange 'amq.direct' to queue 'amq.gen-1' with key ''", "binding of exchange 'amq.direct' to queue 'q' with key ''", `key "comment" in the file`,
	}, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]int{1, 1, 0, 1, 1}, []int{len(d.Users), len(d.Policies), len(d.Exchanges), len(d.Queues), len(d.Bindings)}); diff != "" {
		t.Error(diff)
	}
}

func TestEntriesWithoutANameAreRefused(t *testing.T) {
	_, _, err := Parse([]byte(`{"vhosts": [{"name": ""}], "users": [{"name": ""}]}`), "")
	if err == nil || !strings.Contains(err.Error(), `number 1 of "vhosts": "name" is empty`) {
		t.Errorf("got %v", err)
	}
}

func TestWhatClientsCanDeclareComesBack(t *testing.T) {
	long := strings.Repeat("\xff", 255)
	queue := func(name string) core.QueueDefinition {
		return core.QueueDefinition{VHost: "/", QueueSpec: core.QueueSpec{Name: name, Durable: true, Args: message.Table(nil).Append("x-queue-type", message.String("classic"))}}
	}
	want := core.Definitions{
		Queues:    []core.QueueDefinition{queue("\xfe"), queue("\xff"), queue(long)},
		Exchanges: []core.ExchangeDefinition{{VHost: "/", ExchangeSpec: core.ExchangeSpec{Name: "caf\xe9", Kind: "direct"}}},
		Bindings:  []core.Binding{{VHost: "/", BindingSpec: core.BindingSpec{Source: "caf\xe9", Destination: long, Key: "\x00\x80"}}},
	}
	got, skipped, err := Parse([]byte(written(t, want)), "")
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || skipped != nil || diff != "" {
		t.Errorf("got %v, skipped %v, and (-want +got):\n%s", err, skipped, diff)
	}
}

func TestAnIdleArgumentOfAnExportStaysIdle(t *testing.T) {
	d, skipped, err := Parse([]byte(`{"queues": [{"name": "q", "arguments": {"x-message-TTL": 1, "x-queue-type": "classic"}}]}`), "")
	if file := written(t, d); err != nil || !strings.Contains(file, `"x-message-TTL":1`) || len(skipped) != 1 {
		t.Errorf("got %s, skipped %v: %v", file, skipped, err)
	}
}

func TestIntoOneVHost(t *testing.T) {
	d, skipped, err := Parse([]byte(shop), "other")
	if got := written(t, d); err != nil || len(skipped) != 4 || len(d.Queues) != 2 || strings.Contains(got, "café") {
		t.Errorf("got %s, %v, and skipped %v", got, err, skipped)
	}
	_, _, err = Parse([]byte(`{"queues": [{"name": "q", "vhost": "a"}, {"name": "r", "vhost": "b"}]}`), "other")
	if err == nil || !strings.Contains(err.Error(), "'a' and 'b'") {
		t.Errorf("got %v, want a refusal to merge two vhosts", err)
	}
}

// What is read, once written, reads the same.
func FuzzParse(f *testing.F) {
	f.Add([]byte(shop))
	f.Add([]byte(`{"bindings": {"source": 1, "destination": "q", "arguments": {"t": [{"$timestamp": 5}], "f": 1e3}}, "queues": [{"name": "q", "type": "quorum"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, _, err := ParsePartly(data, "")
		if err != nil {
			return
		}
		once := written(t, d)
		again, _, err := Parse([]byte(once), "")
		if err != nil {
			t.Fatalf("%s: %v", once, err)
		}
		if diff := cmp.Diff(once, written(t, again)); diff != "" {
			t.Fatal(diff)
		}
	})
}
