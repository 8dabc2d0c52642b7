package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func parseReady(t *testing.T, args ...string) *readyCmd {
	t.Helper()
	var commands cli
	_, err := newParser(&commands).Parse(append([]string{"ready"}, args...))
	brokertest.Check(t, err)
	return &commands.Data.Ready
}

func expectErrorWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error %v, want one with %q", err, text)
	}
}

func TestReadyFollowsServesSettings(t *testing.T) {
	expect := func(want string, args ...string) {
		t.Helper()
		got, err := parseReady(t, args...).url()
		brokertest.Check(t, err)
		brokertest.Equal(t, "URL", got, want+"/readyz")
	}
	expect("http://127.0.0.1:15672")
	expect("https://127.0.0.1:15671", "--http", "off")
	t.Setenv("WARREN_CONFIG", writeConfig(t, "bind = '[::1]'\nhttp = 80\namqp = 'off'\n"))
	expect("http://[::1]:80")
	t.Setenv("WARREN_HTTP", ":81")
	expect("http://[::1]:81")
	t.Setenv("WARREN_BIND", "0.0.0.0")
	expect("http://0.0.0.0:81")
	expect("http://localhost:82", "--http", "localhost:82")
	expectErrorWith(t, parseReady(t, "--http", "OFF", "--https", "off").Run(), "no /readyz")
	expectErrorWith(t, parseReady(t, "--http", "web").Run(), `"web" is not PORT`)
}

func TestReadyAsksTheBroker(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{HTTP: "127.0.0.1:0"})
	_, port, _ := net.SplitHostPort(broker.Addr("http"))
	brokertest.Check(t, parseReady(t, "--bind", "0.0.0.0", "--http", port).Run())
}

func TestReadyWaitsOnlyIfAsked(t *testing.T) {
	var asked atomic.Int32
	recovering := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch asked.Add(1) {
		case 1, 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		}
	}))
	defer recovering.Close()
	args := []string{"--http", "off", "--https", recovering.Listener.Addr().String()}
	expectErrorWith(t, parseReady(t, args...).Run(), "not ready")
	expectErrorWith(t, parseReady(t, args...).Run(), "no answer")
	brokertest.Check(t, parseReady(t, append(args, "--wait", "1m")...).Run())
	brokertest.Equal(t, "requests", asked.Load(), 4)
}
