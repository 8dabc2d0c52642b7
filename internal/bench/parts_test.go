package bench

import (
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseTarget(t *testing.T) {
	for arg, want := range map[string]string{
		"amqp://":                           "localhost:5672 localhost:5672 guest guest /",
		"amqps://h/":                        "h:5671 h:5671 guest guest /",
		"r=amqp://u:p%40@[::1]:9/a%2Fb":     "r [::1]:9 u p@ a/b",
		"amqp://u:p=q@h/%2F":                "h:5672 h:5672 u p=q /",
		"http://u:secret@h":                 "",
		"amqp://u:secret@h:port":            "",
		"amqp://h/v,amqp://:1,amqp://u:p@i": "h:5672 h:5672 guest guest v",
		"amqp://h,ws://h,wss://u:secret@h":  "",
		"amqp://h,":                         "",
		"localhost:5672":                    "",
		"amqp:secret":                       "",
	} {
		got, err := ParseTarget(arg)
		if want == "" {
			if err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: error = %v, want one without the password", arg, err)
			}
		} else if text := strings.Join([]string{got.Name, got.address, got.user, got.password, got.vhost}, " "); err != nil || text != want {
			t.Errorf("%s = %s, %v; want %s", arg, text, err, want)
		}
	}
}

func TestOtherURLsBorrowFromTheFirst(t *testing.T) {
	got, err := ParseTarget("amqp://u:p@h/v,stomps://,ws://x:9/stomp/,http://a:b@:8")
	want := map[string]endpoint{
		"stomp": {"h:61614", "u", "p", "v", "", true, false},
		"ws":    {"x:9", "u", "p", "v", "/stomp", false, false},
		"http":  {"h:8", "a", "b", "v", "", false, false},
	}
	if err != nil || !maps.Equal(got.others, want) {
		t.Errorf("others = %v, %v", got.others, err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	one := []Target{{Name: "a"}}
	for want, opts := range map[string]Options{
		"nothing to measure":      {},
		`unknown scenario "fast"`: {Targets: one, Scenarios: []string{"fast"}},
		"size must be":            {Targets: one, Size: 15},
		"negative":                {Targets: one, Runs: -1},
		"at most 65535":           {Targets: one, Prefetch: 1 << 16},
		"backlog scenario alone":  {Targets: one, Keep: true, Scenarios: []string{"acked"}},
		`"a" is taken`:            {Targets: slices.Repeat(one, 2)},
	} {
		if _, err := Run(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestPlanInterleavesBrokersAndStartsWithIdle(t *testing.T) {
	selected, _ := selectScenarios(&Options{Scenarios: []string{"acked", "idle"}})
	var got []string
	for _, s := range plan(selected, []Target{{Name: "a"}, {Name: "b"}, {Name: ceilingName}}, 2) {
		got = append(got, s.scenario.name+":"+s.target.Name)
	}
	if want := "idle:a idle:b acked:a acked:b acked:ceiling acked:a acked:b acked:ceiling"; strings.Join(got, " ") != want {
		t.Errorf("plan = %v, want %s", got, want)
	}
}

func TestTopicKeysAndBindingsAreDistinct(t *testing.T) {
	patterns, keys := scenario{exchange: "topic", bindings: 10_000}.routing("q")
	distinct := func(s []string) int { return len(slices.Compact(slices.Sorted(slices.Values(s)))) }
	if distinct(patterns) != 10_000 || distinct(keys) != 30_000 {
		t.Errorf("%d bindings and %d keys", distinct(patterns), distinct(keys))
	}
}

func TestConfirmsAgreeWithASet(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		var c confirms
		set := map[uint64]bool{}
		for range 40 {
			tag, multiple := 1+rng.Uint64N(30), rng.IntN(8) == 0
			before := len(set)
			for n := uint64(1); n <= tag; n++ {
				if multiple || n == tag {
					set[n] = true
				}
			}
			if news := c.add(tag, multiple); news != (len(set) > before) || c.count() != int64(len(set)) {
				t.Fatalf("add(%d, %v) = %v with count %d, want count %d", tag, multiple, news, c.count(), len(set))
			}
		}
	}
}

func TestDoubtfulIdleFiguresAreWithheld(t *testing.T) {
	const mib = 1 << 20
	for want, resident := range map[string][3]int64{
		"":            {20 * mib, 40 * mib, 57 * mib},
		"too little":  {900 * mib, 900 * mib, 901 * mib},
		"first half":  {90 * mib, 91 * mib, 110 * mib},
		"second half": {20 * mib, 90 * mib, 89 * mib},
	} {
		if got := doubtGrowth(resident, 5000, true); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("doubt about %v = %q, want %q", resident, got, want)
		}
		if doubtGrowth(resident, 5000, false) == "" {
			t.Errorf("no doubt about %v, which had not settled", resident)
		}
	}
}

func TestPercentile(t *testing.T) {
	var sorted []time.Duration
	for i := range 200 {
		sorted = append(sorted, time.Duration(i+1))
	}
	if p50, p99, only := percentile(sorted, 50), percentile(sorted, 99), percentile(sorted[:1], 99); p50 != 100 || p99 != 198 || only != 1 {
		t.Errorf("p50 = %d, p99 = %d, p99 of one = %d", p50, p99, only)
	}
}

func TestFindListener(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	addr := listener.Addr().(*net.TCPAddr)
	pid, err := findListener(addr, addr)
	if found := err == nil && pid == os.Getpid(); found != (runtime.GOOS == "linux") {
		t.Errorf("findListener = %d, %v in process %d", pid, err, os.Getpid())
	}
}
