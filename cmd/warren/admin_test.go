//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/brokertest"
)

// do runs a command whose arguments hold no spaces, with two single quotes for an empty one.
func (u *shellUser) do(line string) string {
	u.t.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	return u.run("", args...)
}

// expectRows compares a table without its heading, with one space between cells.
func (u *shellUser) expectRows(line string, want ...string) {
	u.t.Helper()
	var got []string
	for row := range strings.Lines(u.do(line)) {
		got = append(got, strings.Join(strings.Fields(row), " "))
	}
	brokertest.Equal(u.t, line, strings.Join(got[1:], "\n"), strings.Join(want, "\n"))
}

func (u *shellUser) expectFailure(line string, status int, text string) {
	u.t.Helper()
	expectOutput(u.t, u.command(strings.Fields(line)...), status, text)
}

func TestQueueCommands(t *testing.T) {
	u := newShellUser(t)
	brokertest.Equal(t, "output", u.do("queues declare a/b --type quorum -a x-max-length=5 -a note=x"), "declared queue 'a/b' in vhost '/'\n")
	u.Queue("a/b", amqp091.Table{"x-queue-type": "quorum", "x-max-length": 5})
	u.do("queues declare .. --no-durable")
	u.fill("q", "1", "2")
	u.fill("a/b", "1")
	brokertest.Equal(t, "table", u.do("queues --sort ready"), `VHOST  NAME  TYPE     DURABLE  READY  UNACKED  DELAYED  CONSUMERS  POLICY
/      q     classic  true     2      0        0        0          -
/      a/b   quorum   true     1      0        0        0          -
/      ..    classic  false    0      0        0        0          -
`)
	var shown struct{ Arguments struct{ Note string } }
	brokertest.Check(t, json.Unmarshal([]byte(u.do("queues show a/b")), &shown))
	brokertest.Equal(t, "argument", shown.Arguments.Note, "x")
	brokertest.Equal(t, "no match", u.do("queues --match zz --json"), "[\n]\n")

	u.expectFailure("queues declare q --type quorum", 1, "inequivalent")
	u.expectFailure("queues delete q --if-empty", 1, "queue 'q' in vhost '/'")
	u.expectFailure("queues delete nope", 1, "404")
	u.expectFailure("queues --vhost nope", 1, "nope")
	u.expectFailure("queues declare x -a oops", 1, "NAME=VALUE")
	u.expectFailure("queues prune q", 80, "prune")
	expectOutput(t, u.command("queues", "delete", ""), 80, "the name is empty")
	u.do("queues purge q")
	u.do("queues delete a/b")
	u.do("queues delete ..")
	u.expectRows("queues", "/ q classic true 0 0 0 0 -")
}

func TestNamesNeverReachTheTerminalRaw(t *testing.T) {
	u := newShellUser(t)
	const name = "a\x1b[2J\t\u009b\u202e\x7f"
	output := u.run("", "queues", "declare", name, "-a", name+"="+name) + u.run("", "bindings", "add", "amq.topic", name, name) +
		u.run("", "queues", "show", name) + u.do("queues") + u.do("bindings") + u.do("export")
	failure, _ := u.command("exchanges", "delete", name).CombinedOutput()
	listed := u.do("queues --json")
	if raw := regexp.MustCompile(`[^\n -~]`).FindString(output + listed + string(failure)); raw != "" {
		t.Errorf("the output has %q", raw)
	}
	var queues []struct{ Name string }
	brokertest.Check(t, json.Unmarshal([]byte(listed), &queues))
	brokertest.Equal(t, "name in JSON", queues[0].Name, name)
}

func TestExchangeAndBindingCommands(t *testing.T) {
	u := newShellUser(t)
	u.do("exchanges declare h --type headers --internal")
	u.do("bindings add amq.topic h a/%.# --to-exchange")
	u.do("bindings add h q -a size=1")
	u.do("bindings add h q -a size=2")
	u.expectRows("bindings", "/ amq.topic h exchange a/%.# -", `/ h q queue - {"size":1}`, `/ h q queue - {"size":2}`)
	u.expectFailure("bindings delete h q -a size=3", 1, "there is none")
	u.do("bindings delete h q -a size=1")
	for size := range 3 {
		u.SendMessage("amq.topic", "a/%.b", amqp091.Publishing{Headers: amqp091.Table{"size": size}, Body: fmt.Append(nil, size)})
	}
	brokertest.Equal(t, "routed", brokertest.Bodies(u.Drain("q")), []string{"2"})
	u.do("bindings delete amq.topic h a/%.# --to-exchange")
	u.expectFailure("exchanges delete h --if-unused", 1, "in use")
	if table := u.do("exchanges"); !regexp.MustCompile(`\n/ +h +headers +true +true`).MatchString(table) {
		t.Error(table)
	}
	u.do("exchanges delete h")
	u.expectRows("bindings")
}

func TestUserCommands(t *testing.T) {
	u := newShellUser(t)
	u.run("first secret\r\n", "users", "add", "ann", "--tags", "monitoring")
	u.expectFailure("users add ann other", 1, "user 'ann' already exists")
	u.do("permissions set ann .* .* .*")
	u.do("users tags ann management policymaker")
	asAnn := " --url http://ann:first%20secret@" + u.broker.Addr("http")
	u.do("status" + asAnn)
	u.expectFailure("users"+asAnn, 1, "401")
	u.do("users passwd ann --no-password")
	u.expectFailure("users --json", 0, `"password_hash":""`)
	u.expectRows("users", "ann management,policymaker", "guest administrator")
	u.expectFailure("users passwd ann", 1, "is empty")
	padded := u.command("users", "passwd", "ann")
	padded.Stdin = strings.NewReader("secret \r\n  \r\n")
	expectOutput(t, padded, 0, "ends with a space")
	u.do("status --url http://ann:secret%20@" + u.broker.Addr("http"))
	latin1 := u.command("users", "passwd", "ann")
	latin1.Stdin = strings.NewReader("caf\xe9\n")
	expectOutput(t, latin1, 1, "not UTF-8")
	u.expectFailure("users passwd bob x", 1, "404")
	u.do("users delete ann")
	u.expectRows("users", "guest administrator")
}

func TestVHostAndPermissionCommands(t *testing.T) {
	u := newShellUser(t)
	u.do("vhosts add v --description shop --tags a,b")
	u.expectFailure("vhosts add v", 1, "already exists")
	u.do("vhosts trace v on")
	u.do("vhosts update v --default-queue-type quorum")
	if table := u.do("vhosts"); !regexp.MustCompile(`\nv +quorum +true +a,b +shop\n`).MatchString(table) {
		t.Error(table)
	}
	u.do("vhosts set-limit v max-queues 0")
	u.expectRows("vhosts limits", "v - 0")
	u.expectFailure("queues declare q --vhost v", 1, "limit")
	u.expectFailure("vhosts set-limit v max-queues many", 1, "neither a number")
	u.do("vhosts set-limit v max-queues none")
	u.do("queues --vhost v declare q")

	u.do("users add ann --no-password")
	u.do("permissions set ann '' ^w ^r --vhost v")
	u.expectRows("permissions --user ann", "v ann - ^w ^r")
	u.expectRows("permissions --vhost /", "/ guest .* .* .*")
	u.do("permissions set-topic ann amq.topic ^a ^b --vhost v")
	u.do("permissions set-topic ann other ^c ^d --vhost v")
	u.do("permissions clear-topic ann other --vhost v")
	u.expectRows("permissions topics", "v ann amq.topic ^a ^b")
	u.do("permissions clear-topic ann --vhost v")
	u.expectRows("permissions topics")
	u.do("permissions clear ann --vhost v")
	u.expectRows("permissions --user ann")
	u.do("vhosts delete v")
	u.expectFailure("vhosts delete v", 1, "404")
}

func TestPolicyCommands(t *testing.T) {
	u := newShellUser(t)
	u.do(`policies set short ^q {"max-length":1} --apply-to queues --priority 2`)
	u.expectRows("policies", `/ short ^q queues 2 {"max-length":1}`)
	u.fill("q", "a", "b")
	u.expectRows("queues", "/ q classic true 1 0 0 0 short")
	u.expectFailure("policies set p . max-length=1", 1, "not a JSON object")
	u.expectFailure(`policies set p . {"ha-mode":"all"}`, 1, "ha-mode")
	u.do("policies clear short")
	u.expectRows("policies")
}

func TestConnectionCommandsAndStatus(t *testing.T) {
	u := newShellUser(t)
	u.Queue("idle", nil)
	u.fill("idle", "a")
	conn := brokertest.Dial(t, u.broker.AMQPURL(), amqp091.Config{Properties: amqp091.Table{"connection_name": "worker"}})
	conn.Channel().Subscribe("q", "tag", nil)
	name := conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()
	for line, want := range map[string]string{
		"connections":           name + " guest AMQP 0-9-1 running 1 worker",
		"connections channels":  name + " (1) guest false 0 1 0",
		"connections consumers": "/ q tag true 0 true " + name,
		"status":                "queues 2; 1 with messages and no consumer messages 1 ready, 0 unacked, 0 delayed",
		"status --json":         `"mem_limit":`,
	} {
		if got := u.do(line); !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("%s lacks %q:\n%s", line, want, got)
		}
	}
	u.expectFailure("connections close", 1, "give one of")
	brokertest.Equal(t, "output", u.do("connections close --user ann")+u.do("connections close --all --vhost v"), strings.Repeat("no connection matches\n", 2))
	u.run("", "connections", "close", name, "--reason", "moving house")
	conn.ExpectClose(320, "moving house")
	other := u.broker.Dial()
	u.do("connections close --user guest")
	other.ExpectClose(320, "closed by an administrator")
}

func TestExportAndImport(t *testing.T) {
	u := newShellUser(t)
	file := filepath.Join(u.dir, "all.json")
	brokertest.Check(t, os.WriteFile(file, []byte("old"), 0o644))
	u.expectFailure("export all.json --vhost nope", 1, "nope")
	kept, err := os.ReadFile(file)
	brokertest.Check(t, err)
	brokertest.Equal(t, "after a failure", string(kept), "old")
	u.do("export all.json")
	info, err := os.Stat(file)
	brokertest.Check(t, err)
	brokertest.Equal(t, "mode", info.Mode(), 0o600)

	one := u.do("export --vhost /")
	u.do("queues delete q")
	u.expectFailure("import all.json --dry-run", 0, "would import: ")
	u.expectRows("queues")
	u.do("import all.json")
	u.do("vhosts add v")
	u.run(one, "import", "-", "--vhost", "v")
	u.expectRows("queues", "/ q classic true 0 0 0 0 -", "v q classic true 0 0 0 0 -")

	brokertest.Check(t, os.WriteFile(file, []byte(`{"queues": [{"vhost": "/", "name": "good"}, {"vhost": "/", "name": "bad", "arguments": {"x-max-length": -1}}],
		"parameters": [{"vhost": "/", "component": "shovel", "name": "s", "value": {}}]}`), 0o600))
	u.expectFailure("import all.json", 1, "'bad'")
	u.expectRows("queues --match good")
	expectOutput(t, u.command("import", "all.json", "--partial"), 0, "imported: queues 1\n", "skipped queue 'bad'", "skipped shovel")
	u.expectFailure("import all.json --partial --json", 0, `"reason": "warren has no shovels"`)
}
