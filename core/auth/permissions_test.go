package auth

import (
	"strings"
	"testing"
)

func TestAllow(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"", "", false}, {"", "q", false}, {"^$", "q", false},
		{".*", "", true}, {"^.*", "a\nb", true},
		{"log", "app.logs.eu", true}, {"^log", "app.logs", false},
		{`^(amq\.gen.*|amq\.default)$`, "amq.default", true},
	} {
		for granted, p := range map[Access]Permissions{
			Configure: {Configure: tc.pattern}, Write: {Write: tc.pattern}, Read: {Read: tc.pattern},
		} {
			rules, err := p.Compile()
			if err != nil {
				t.Fatal(err)
			}
			for a := Configure; a <= Read; a++ {
				if got, err := rules.Allow(a, tc.name); err != nil || got != (tc.want && a == granted) {
					t.Errorf("%+v: Allow(%v, %q) = %v", p, a, tc.name, got)
				}
			}
		}
	}
	if allowed, _ := (*Rules)(nil).Allow(Read, "q"); allowed {
		t.Error("nil Rules allowed a read")
	}
}

func TestCompileErrors(t *testing.T) {
	for _, tc := range []struct {
		p            Permissions
		field, cause string
	}{
		{Permissions{Configure: "("}, "configure", "missing closing )"},
		{Permissions{Write: `[a`}, "write", "unterminated"},
		{Permissions{Read: `*`}, "read", "missing argument"},
	} {
		_, err := tc.p.Compile()
		if err == nil || !strings.HasPrefix(err.Error(), tc.field) || !strings.Contains(err.Error(), tc.cause) {
			t.Errorf("%+v: %v, want %q and %q", tc.p, err, tc.field, tc.cause)
		}
	}
}

func TestLookaheadWorksAsInRabbitMQ(t *testing.T) {
	p, err := compilePattern(`^(?!amq\.).*`)
	if err != nil || !p.Match("orders") || p.Match("amq.gen-1") {
		t.Errorf("the pattern should match all names but amq.*: %v", err)
	}
}

func TestARunawayMatchIsGivenUpAndSparesOtherNames(t *testing.T) {
	p, err := compilePattern(`^(?!amq)(a+)+$`)
	if err != nil {
		t.Fatal(err)
	}
	if matched, err := p.Try(strings.Repeat("a", 100) + "!"); matched || err != errRunaway {
		t.Errorf("got %v, %v", matched, err)
	}
	if matched, err := p.Try("aaa"); !matched || err != nil {
		t.Errorf("the next name gets %v, %v", matched, err)
	}
}
