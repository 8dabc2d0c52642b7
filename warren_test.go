package warren_test

import (
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
)

func TestHealthChecksAndAddresses(t *testing.T) {
	server, err := warren.Start(warren.Config{DataDir: t.TempDir(), HTTP: ":0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	endpoints := server.Endpoints()
	if len(endpoints) != 2 || !strings.HasPrefix(server.AMQPURL(), "amqp://guest:guest@127.0.0.1:") || !strings.HasPrefix(server.Addr("http"), "127.0.0.1:") {
		t.Errorf("endpoints %v, URL %s", endpoints, server.AMQPURL())
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for path, want := range map[string]int{"/readyz": 200, "/healthz": 200, "/other": 404} {
		response, err := client.Get("http://" + server.Addr("http") + path)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: status %d, want %d", path, response.StatusCode, want)
		}
	}
	for range 2 {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}
	if err := server.PutVHost("late"); err == nil {
		t.Error("a closed server made a vhost")
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	for want, config := range map[string]warren.Config{
		"--http: ":                    {HTTP: taken.Addr().String()},
		"is not PORT, HOST:PORT":      {AMQP: "localhost"},
		"--stomp: ":                   {STOMP: taken.Addr().String()},
		"--stomps, ":                  {STOMPS: "0"},
		"--allow-origin: ":            {AllowOrigin: []string{"app.example.com"}},
		"--max-stomp-header-size":     {MaxSTOMPHeaderSize: 10},
		"go together":                 {TLSCert: "cert.pem"},
		"need --tls-cert":             {AMQPS: "0"},
		"absent.pem":                  {TLSCert: "absent.pem", TLSKey: "absent.pem"},
		`"admin" needs a password`:    {DefaultUser: "admin"},
		"--memory-limit is 40 B":      {MemoryLimit: 40},
		"--max-message-size can be a": {MaxMessageSize: 2 << 30},
	} {
		config.DataDir, config.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
		server, err := warren.Start(config)
		if err == nil {
			_ = server.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func TestCleartextHTTP2(t *testing.T) {
	server, err := warren.Start(warren.Config{DataDir: t.TempDir(), HTTP: "0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get("http://" + server.Addr("http") + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.ProtoMajor != 2 || response.StatusCode != 200 {
		t.Errorf("%s %s", response.Proto, response.Status)
	}
}
