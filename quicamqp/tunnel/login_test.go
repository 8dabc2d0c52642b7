package tunnel

import (
	"bytes"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/internal/brokertest"
	"github.com/warrenmq/warren/transports"
)

func amqplain(password string, users ...string) brokertest.Login {
	var table message.Table
	for _, user := range users {
		table = table.Append("LOGIN", message.String(user))
	}
	return brokertest.Login{Mechanism: "AMQPLAIN", Response: string(table.Append("PASSWORD", message.String(password)))}
}

func TestRemotePeersCannotBeGuest(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{})
	brokertest.Check(t, broker.PutUser("device", "secret"))
	brokertest.Check(t, broker.SetPermissions("device", "/", warren.Permissions{Configure: ".*"}))
	far := startFar(t, newIdentity(t), broker.Addr("amqp"))
	for _, c := range []struct {
		name    string
		login   brokertest.Login
		refusal string
	}{
		{"a user by PLAIN", brokertest.Plain("device", "secret"), ""},
		{"a user by AMQPLAIN", amqplain("secret", "device"), ""},
		{"a wrong password", brokertest.Plain("device", "guest"), "Login was refused"},
		{"guest by PLAIN", brokertest.Plain("guest", "guest"), "only from loopback"},
		{"guest in capitals", brokertest.Plain("GUEST", "guest"), "only from loopback"},
		{"guest by AMQPLAIN", amqplain("guest", "guest"), "only from loopback"},
		{"ANONYMOUS", brokertest.Login{Mechanism: "ANONYMOUS", Response: "x"}, "only from loopback"},
		{"another mechanism", brokertest.Login{Mechanism: "RABBIT-CR-DEMO", Response: "guest"}, "only from loopback"},
		{"too many parts", brokertest.Plain("device", "guest\x00guest"), "each after a NUL"},
		{"no name", amqplain("guest"), "LOGIN and PASSWORD"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ours, theirs := net.Pipe()
			go far.serve(theirs, transports.Peer{Remote: netip.MustParseAddrPort("192.0.2.1:1000")})
			client := brokertest.NewRaw(t, ours)
			if c.refusal == "" {
				client.Handshake(c.login)
				client.OpenChannel(1)
				return
			}
			client.Greet()
			client.Send(0, c.login.StartOk())
			if got := brokertest.Next[*wire.ConnectionClose](client, 0); got.ReplyCode != wire.AccessRefused || !strings.Contains(got.ReplyText, c.refusal) {
				t.Errorf("got %+v, want a refusal with %q", got, c.refusal)
			}
		})
	}
}

func TestTheBrokerSeesOnlyTheNameThatWasChecked(t *testing.T) {
	for want, given := range map[string]brokertest.Login{
		amqplain("p", "device").Response: amqplain("p", "device", "guest"),
		"\x00device\x00p":                {Mechanism: "PLAIN", Response: "guest\x00device\x00p"},
	} {
		if got, err := screenResponse(given.Mechanism, given.Response); err == nil && got != want {
			t.Errorf("%q became %q", given.Response, got)
		}
	}
}

func FuzzLogin(f *testing.F) {
	f.Add(brokertest.Plain("device", "secret").StartOk().Append(nil, 0))
	f.Add(amqplain("secret", "device", "guest").StartOk().Append(nil, 0))
	f.Add([]byte("\x01\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		method, _ := readMethod(bytes.NewReader(data))
		login, ok := method.(*wire.ConnectionStartOk)
		if !ok {
			return
		}
		if screened, err := screenResponse(login.Mechanism, login.Response); err == nil {
			again, err := screenResponse(login.Mechanism, screened)
			brokertest.Check(t, err)
			brokertest.Equal(t, "screened twice", again, screened)
		}
	})
}
