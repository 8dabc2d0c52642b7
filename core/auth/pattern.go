package auth

import (
	"fmt"
	"regexp"
	"regexp/syntax"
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

// CompileWithin is CompilePattern for a text that is not an administrator's. It bounds
// the pattern's memory, and the work for each byte of a name.
func CompileWithin(text string, maxSteps int) (Pattern, error) {
	if len(text) > maxSteps {
		return Pattern{}, fmt.Errorf("it has %d bytes, over the limit of %d", len(text), maxSteps)
	}
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil && steps(tree) > maxSteps {
		return Pattern{}, fmt.Errorf("it repeats too much: it has over %d steps", maxSteps)
	}
	return CompilePattern(text)
}

// steps is about the length of a pattern's program.
func steps(tree *syntax.Regexp) int {
	n := 0
	for _, part := range tree.Sub {
		n += steps(part)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpRepeat:
		return n * max(tree.Min, tree.Max, 1)
	}
	return n + 1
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
