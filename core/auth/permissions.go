package auth

import (
	"fmt"
	"regexp"
	"strings"
)

// Access is a kind of operation on a queue or an exchange.
type Access int

// The kinds of access, as RabbitMQ divides them.
const (
	Configure Access = iota // declare and delete
	Write                   // publish, and be a binding's destination
	Read                    // get, consume, purge, and be a binding's source
)

func (a Access) String() string {
	switch a {
	case Configure:
		return "configure"
	case Write:
		return "write"
	case Read:
		return "read"
	}
	return fmt.Sprintf("Access(%d)", int(a))
}

// Permissions says which names a user may use in one vhost. Each field is an
// unanchored regular expression; an empty one denies all.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Rules are compiled Permissions, safe for concurrent use.
type Rules struct {
	byAccess [Read + 1]rule
}

type rule struct {
	all     bool
	pattern *regexp.Regexp // nil if the name does not matter
}

// Compile checks the patterns. Its error names the field at fault.
func (p Permissions) Compile() (*Rules, error) {
	var r Rules
	for a, pattern := range [...]string{Configure: p.Configure, Write: p.Write, Read: p.Read} {
		switch pattern {
		case "":
		case ".*", "^.*":
			r.byAccess[a].all = true
		default:
			re, err := regexp.Compile(pattern)
			if err != nil {
				return nil, fmt.Errorf("%s permission %q: %w%s", Access(a), pattern, err, pcreHint(pattern))
			}
			r.byAccess[a].pattern = re
		}
	}
	return &r, nil
}

// Allow reports whether the access to name is permitted. Nil Rules deny everything.
func (r *Rules) Allow(a Access, name string) bool {
	if r == nil {
		return false
	}
	rule := r.byAccess[a]
	return rule.all || rule.pattern != nil && rule.pattern.MatchString(name)
}

// pcreHint explains why a pattern that RabbitMQ accepts was refused.
func pcreHint(pattern string) string {
	for _, feature := range []struct{ name, marks string }{
		{"lookahead or lookbehind", `(?= (?! (?<= (?<!`},
		{"backreferences", `\1 \2 \3 \4 \5 \6 \7 \8 \9 \k \g (?P=`},
		{"atomic groups or possessive quantifiers", `(?> *+ ++ ?+ }+`},
		{"conditionals or recursion", `(?( (?R (?&`},
		{`\Z, \h, \K, \G or \R`, `\Z \h \K \G \R`},
	} {
		for mark := range strings.FieldsSeq(feature.marks) {
			if strings.Contains(pattern, mark) {
				return "; RabbitMQ's patterns are PCRE, but these are RE2, which has no " + feature.name
			}
		}
	}
	return ""
}
