package warren

import "testing"

func TestHTTP3OpensNothingThatHTTPKeepsClosed(t *testing.T) {
	for _, c := range []struct {
		http, quic string
		want       bool
	}{
		{"", "127.0.0.1:5671", false},
		{"127.0.0.1:15672", "127.0.0.1:5671", true},
		{"127.0.0.1:15672", "0.0.0.0:5671", false},
		{"192.0.2.1:15672", "192.0.2.2:5671", false},
		{"192.0.2.1:15672", "192.0.2.1:5671", true},
		{"[::]:15672", "0.0.0.0:5671", true},
	} {
		if got := reaches(c.http, c.quic); got != c.want {
			t.Errorf("HTTP at %q and QUIC at %q: %t", c.http, c.quic, got)
		}
	}
}

func TestFallbackYieldsOnlyAnAddressThatAMQPSHas(t *testing.T) {
	for _, c := range []struct {
		amqps, quic string
		want        bool
	}{
		{"", "127.0.0.1:5671", false},
		{"127.0.0.1:5671", "127.0.0.1:5671", true},
		{"127.0.0.1:5671", "127.0.0.1:5673", false},
		{"127.0.0.1:5671", "127.0.0.1:0", false},
		{"192.0.2.1:5671", "192.0.2.2:5671", false},
		{"127.0.0.1:5671", "[::1]:5671", false},
		{"[::]:5671", "192.0.2.2:5671", true},
		{"127.0.0.1:5671", "0.0.0.0:5671", true},
		{"127.0.0.1:5671", ":5671", true},
	} {
		if got := collides(c.amqps, c.quic); got != c.want {
			t.Errorf("AMQPS at %q and QUIC at %q: %t", c.amqps, c.quic, got)
		}
	}
}
