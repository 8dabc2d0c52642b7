package migrate

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func TestImportCannotLockTheCommandOut(t *testing.T) {
	r := plainRig(t)
	r.define(r.dest, `{"users": [`+user("admin", "new", "administrator")+`], "permissions": [{"user": "admin", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}`)
	r.define(r.source, `{"users": [`+user("admin", "old", "monitoring")+`,`+user("app", "secret", "")+`], "permissions": [
		{"user": "admin", "vhost": "/", "configure": "", "write": "", "read": ".*"}, {"user": "app", "vhost": "/", "configure": "", "write": "", "read": ".*"}]}`)
	r.To = r.client("http://admin:new@" + r.dest.Addr("http"))
	r.old.Queue("q", nil)
	for range 2 {
		r.fill("q", 1)
		r.migrate("moved 1 message", "the password of user 'admin'", `the tags ["monitoring"] of user 'admin'`, `the permissions "" "" ".*" of user 'admin'`)
	}
	brokertest.Equal(t, "messages", len(r.dest.DialAs("app", "secret", "/").Channel().Drain("q")), 2)
}

func TestDryRunChangesNothing(t *testing.T) {
	r := plainRig(t)
	r.old.Queue("q", nil)
	r.fill("q", 3)
	r.DryRun = true
	report := r.migrate("would import: ", "would move 3 messages from 1 queue")
	brokertest.Equal(t, "listed", len(report.Left)+len(report.Uncarried), 0)
	brokertest.Equal(t, "redelivered", r.old.Take("q").Redelivered, false)
	_, err := r.fresh.QueueDeclarePassive("q", true, false, false, false, nil)
	brokertest.Refused(t, err, 404, "no queue")
}

func TestVHostsThatAreShutOrNotChosen(t *testing.T) {
	r := plainRig(t)
	r.define(r.source, `{"vhosts": [{"name": "it's"}, {"name": "open"}], "users": [`+user("mover", "m", "administrator")+`],
		"queues": [{"vhost": "it's", "name": "q"}, {"vhost": "open", "name": "q"}, {"vhost": "open", "name": "secret"}],
		"permissions": [{"user": "mover", "vhost": "open", "configure": "", "write": "", "read": "^q$"}]}`)
	for _, vhost := range []string{"it's", "open"} {
		ch := r.source.DialAs("guest", "guest", vhost).Channel()
		ch.Send("", "q", "a")
		ch.Send("", "secret", "b")
		ch.Sync()
	}
	r.From = "http://mover:m@" + r.source.Addr("http")
	r.VHost = "nope"
	r.fail(`no vhost "nope"`)
	r.VHost = "open"
	report := r.migrate("vhosts 1", "moved 1 message", "queue 'secret' in vhost 'open': 1 message not moved", "set_permissions -p 'open' 'mover'")
	brokertest.Equal(t, "left", len(report.Left), 1)
	r.VHost = ""
	r.migrate("vhost 'it's': about 1 message", `set_permissions -p 'it'\''s' 'mover'`)
}

func TestListsWhatWarrenLacks(t *testing.T) {
	r := plainRig(t)
	_, err := r.old.QueueDeclare("mine", false, false, true, false, nil)
	brokertest.Check(t, err)
	r.disguise(map[string][2]string{
		"/api/overview":    {`"warren_version"`, `"other"`},
		"/api/nodes":       {`[`, `[{"enabled_plugins": ["rabbitmq_management", "rabbitmq_mqtt"]},`},
		"/api/exchanges":   {`[`, `[{"vhost": "/", "name": "later", "type": "x-delayed-message", "messages_delayed": 2}, {"vhost": "/", "name": "ring", "type": "x-consistent-hash"},`},
		"/api/definitions": {`"policies":[`, `"policies":[{"vhost": "/", "name": "ha", "pattern": "", "definition": {"ha-mode": "all", "max-length": 9}}`},
	})
	r.Messages = false
	report := r.migrate("plugin rabbitmq_mqtt", "exclusive queue 'mine'", "2 messages waiting inside exchange 'later'", "hash ring of exchange 'ring'", "'ha-mode'")
	brokertest.Equal(t, "entries", len(report.Uncarried), 5)

	// The API now claims to be RabbitMQ's, and the AMQP port is a warren's.
	r.Messages = true
	r.old.Queue("q", nil)
	r.fail("this is the broker")
}

func TestFindsAMQPOverTLS(t *testing.T) {
	authority := brokertest.Certify(t, pkix.Name{CommonName: "ca"}, nil)
	server := brokertest.Certify(t, pkix.Name{CommonName: "broker"}, &authority)
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	brokertest.Check(t, err)
	r := newRig(t, warren.Config{HTTPS: "127.0.0.1:0", AMQPS: "127.0.0.1:0",
		TLSCert: brokertest.WritePEM(t, "CERTIFICATE", server.Certificate[0]), TLSKey: brokertest.WritePEM(t, "PRIVATE KEY", key)}, warren.Config{})
	r.old.Queue("q", nil)
	r.fill("q", 1)
	plain := r.From
	r.From = "https://" + r.source.Addr("https")
	r.fail("--from-ca")
	r.FromCA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate[0]})
	r.migrate("moved 1 message")

	strict := r.source.Config
	strict.DataDir, strict.TLSClientCA = "", brokertest.WritePEM(t, "CERTIFICATE", authority.Certificate[0])
	r.From, r.FromAMQP = plain, "amqps://"+brokertest.Start(t, strict).Addr("amqps")
	r.fail("certificate required")
	r.FromIdentity = []tls.Certificate{brokertest.Certify(t, pkix.Name{CommonName: "mover"}, &authority)}
	r.migrate()
}
