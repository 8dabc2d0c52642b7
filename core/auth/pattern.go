package auth

import (
	"errors"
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

const (
	// backtrackingLimit is about a thousand times what an ordinary name takes.
	backtrackingLimit = 5 * time.Millisecond
	// The limit is on the clock, so a match can also miss it by waiting for a processor.
	backtrackingTries = 3
)

// By default the library reads the clock only every 100 ms.
func init() { regexp2.SetTimeoutCheckPeriod(backtrackingLimit) }

var errRunaway = errors.New("the pattern backtracks too much on this name: avoid a repeat within a repeat, such as (a+)+")

// compilePattern takes RE2's syntax, which matches in linear time, and otherwise
// Perl's: lookahead, as in ^(?!amq\.), is common in RabbitMQ's configurations.
func compilePattern(text string) (Pattern, error) {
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

// CompileWithin compiles a text that is not an administrator's. It bounds the
// pattern's memory, and the work for each byte of a name.
func CompileWithin(text string, maxSteps int) (Pattern, error) {
	if len(text) > maxSteps {
		return Pattern{}, fmt.Errorf("it has %d bytes, over the limit of %d", len(text), maxSteps)
	}
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil && steps(tree) > maxSteps {
		return Pattern{}, fmt.Errorf("it repeats too much: it has over %d steps", maxSteps)
	}
	return compilePattern(text)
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

// Try reports whether the pattern matches, or that it had to be given up. That takes
// some tens of milliseconds, so hold no lock around it. It is safe for concurrent use.
func (p Pattern) Try(name string) (bool, error) {
	switch {
	case p.linear != nil:
		return p.linear.MatchString(name), nil
	case p.backtracking == nil:
		return p.all, nil
	}
	for range backtrackingTries {
		if matched, err := p.backtracking.MatchString(name); err == nil {
			return matched, nil
		}
	}
	return false, errRunaway
}

// Match is Try where a match that is given up counts as none.
func (p Pattern) Match(name string) bool {
	matched, _ := p.Try(name)
	return matched
}
