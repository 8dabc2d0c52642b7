package management

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/core/auth"
)

const (
	maxFilterBytes = 1024
	maxFilterSteps = 4096
	maxFilterTime  = 2 * time.Second
)

// filter returns the items whose names hold a query parameter's text, or match it as a pattern, in either case.
func filter[T any](c *call, parameter string, isPattern bool, items []T, name func(T) string) ([]T, error) {
	text := c.query.Get(parameter)
	if text == "" {
		return items, nil
	}
	if len(text) > maxFilterBytes {
		return nil, badRequest("the parameter %s has %d bytes, over the limit of %d", parameter, len(text), maxFilterBytes)
	}
	matches := holding(text)
	if isPattern {
		var err error
		if matches, err = matching(text); err != nil {
			return nil, err
		}
	}
	var late atomic.Bool
	defer time.AfterFunc(maxFilterTime, func() { late.Store(true) }).Stop()
	marks := mapAll(mapAll(items, name), func(name string) bool { return !late.Load() && matches(name) })
	if late.Load() {
		return nil, badRequest("the pattern in %s took over %v: use a simpler one", parameter, maxFilterTime)
	}
	return marked(items, marks), nil
}

// matching returns a test for a pattern in either case.
func matching(text string) (func(name string) bool, error) {
	pattern, err := auth.CompileWithin("(?i)"+text, maxFilterSteps)
	if err != nil {
		return nil, badRequest("invalid pattern in name: %v", err)
	}
	var tests []func(string) bool
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil {
		for _, needed := range neededTexts(tree) {
			tests = append(tests, holding(needed))
		}
	}
	tests = append(tests, pattern.Match)
	return func(name string) bool {
		return !slices.ContainsFunc(tests, func(passes func(string) bool) bool { return !passes(name) })
	}, nil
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

// neededTexts returns texts that every match holds. Looking for them is many times
// quicker than a pattern that ignores case.
func neededTexts(tree *syntax.Regexp) (texts []string) {
	switch tree.Op {
	case syntax.OpLiteral:
		return []string{string(tree.Rune)}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range tree.Sub {
			texts = append(texts, neededTexts(part)...)
		}
	}
	return texts
}
