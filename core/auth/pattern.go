package auth

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Pattern is an unanchored regular expression for names, as in RabbitMQ's
// permissions and policies. The zero Pattern matches nothing.
type Pattern struct {
	all          bool
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// backtrackingLimit ends a match that runs away. It then counts as none.
const backtrackingLimit = 500 * time.Millisecond

// CompilePattern takes RE2's syntax, which matches in linear time, and otherwise
// Perl's: lookahead, as in ^(?!amq\.), is common in RabbitMQ's configurations.
func CompilePattern(text string) (Pattern, error) {
	if text == "" || text == ".*" || text == "^.*" {
		return Pattern{all: true}, nil
	}
	linear, err := regexp.Compile(text)
	if err == nil {
		return Pattern{linear: linear}, nil
	}
	backtracking, perlErr := regexp2.Compile(text, regexp2.RE2)
	if perlErr != nil {
		return Pattern{}, perlErr
	}
	backtracking.MatchTimeout = backtrackingLimit
	return Pattern{backtracking: backtracking}, nil
}

// Match is safe for concurrent use.
func (p Pattern) Match(name string) bool {
	switch {
	case p.linear != nil:
		return p.linear.MatchString(name)
	case p.backtracking != nil:
		matched, _ := p.backtracking.MatchString(name) // it fails only by running out of time
		return matched
	}
	return p.all
}
