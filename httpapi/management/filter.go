package management

import (
	"regexp/syntax"
	"strings"
	"time"

	"github.com/warrenmq/warren/core/auth"
)

const (
	maxFilterBytes = 1024
	// maxFilterSteps bounds a pattern's program, and so the work for each byte of a name.
	maxFilterSteps = 4096
	maxFilterTime  = 2 * time.Second
)

// filter returns the items whose names hold a text or match a pattern, in either case.
func filter[T any](items []T, name func(T) string, text string, isPattern bool) ([]T, error) {
	if text == "" {
		return items, nil
	}
	if len(text) > maxFilterBytes {
		return nil, badRequest("the parameter name has %d bytes, over the limit of %d", len(text), maxFilterBytes)
	}
	if !isPattern {
		holds := holding(text)
		return only(items, func(item T) bool { return holds(name(item)) }), nil
	}
	var literal string
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil {
		if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > maxFilterSteps {
			return nil, badRequest("the pattern in name repeats too much: it has over %d steps", maxFilterSteps)
		}
		literal = neededText(tree)
	}
	pattern, err := auth.CompilePattern("(?i)" + text)
	if err != nil {
		return nil, badRequest("invalid pattern in name: %v", err)
	}
	var kept []T
	start, holds := time.Now(), holding(literal)
	for _, item := range items {
		if !holds(name(item)) {
			continue
		}
		if pattern.Match(name(item)) {
			kept = append(kept, item)
		}
		if time.Since(start) > maxFilterTime {
			return nil, badRequest("the pattern in name took over %v: use a simpler one", maxFilterTime)
		}
	}
	return kept, nil
}

// holding returns a test for a text in either case.
func holding(text string) func(name string) bool {
	text = strings.ToLower(text)
	if text == strings.ToUpper(text) {
		return func(name string) bool { return strings.Contains(name, text) }
	}
	return func(name string) bool {
		return strings.Contains(name, text) || strings.Contains(strings.ToLower(name), text)
	}
}

// neededText returns a text that every match holds. Looking for it is many times
// quicker than a pattern that ignores case.
func neededText(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		return string(tree.Rune)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range tree.Sub {
			if text := neededText(part); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}
