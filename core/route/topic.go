package route

import (
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// topic is a trie of patterns, a word to a level. As whole words, "*" stands for
// one word and "#" for any number. A word may be empty; the empty key has none.
//
// A match visits each node at most once for each word of the key, and appends
// each binding's target at most once.
type topic[T comparable] struct {
	root   topicNode[T]
	lastID uint64
}

type topicNode[T comparable] struct {
	id         uint64
	word       string
	star, hash *topicNode[T]
	// Most nodes have one literal child at most, which needs no map.
	first   *topicNode[T]
	others  map[string]*topicNode[T]
	targets bag[T] // of the patterns that end here
}

func patternWords(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return strings.Split(pattern, ".")
}

func (t *topic[T]) Add(b *Binding[T]) error {
	n := &t.root
	for _, word := range patternWords(b.Key) {
		child := n.child(word)
		if child == nil {
			t.lastID++
			child = &topicNode[T]{id: t.lastID, word: word}
			n.setChild(word, child)
		}
		n = child
	}
	n.targets.add(b.Target, &b.slot)
	return nil
}

func (t *topic[T]) Remove(b *Binding[T]) { t.root.remove(patternWords(b.Key), b) }

func (*topic[T]) KeyOnly() bool { return true }

func (n *topicNode[T]) remove(words []string, b *Binding[T]) {
	if len(words) == 0 {
		n.targets.remove(&b.slot)
	} else if child := n.child(words[0]); child != nil {
		if child.remove(words[1:], b); child.targets.empty() && child.leaf() {
			n.setChild(words[0], nil)
		}
	}
}

func (n *topicNode[T]) leaf() bool {
	return n.star == nil && n.hash == nil && n.first == nil && n.others == nil
}

func (n *topicNode[T]) child(word string) *topicNode[T] {
	switch {
	case word == "*":
		return n.star
	case word == "#":
		return n.hash
	case n.first != nil && n.first.word == word:
		return n.first
	}
	return n.others[word]
}

// setChild adds a child that is absent, or with nil removes one that is present.
func (n *topicNode[T]) setChild(word string, child *topicNode[T]) {
	switch {
	case word == "*":
		n.star = child
	case word == "#":
		n.hash = child
	case child != nil && n.first == nil, n.first != nil && n.first.word == word:
		n.first = child
	case child != nil:
		put(&n.others, word, child)
	default:
		drop(&n.others, word)
	}
}

func (t *topic[T]) Match(key []byte, _ message.Properties, out []T) []T {
	w := topicWalk[T]{key: key}
	start := 0
	if len(key) == 0 {
		start = 1
	}
	out = w.visit(&t.root, start, false, out)
	w.entered.release()
	return out
}

// topicWalk is one match. A position in key is the offset of a word's first
// byte; past len(key), no word is left.
type topicWalk[T comparable] struct {
	key     []byte
	entered idSet
}

// visit matches the words from position at against what lies below n.
func (w *topicWalk[T]) visit(n *topicNode[T], at int, belowHash bool, out []T) []T {
	for n != nil {
		// Positions are tried in rising order, so the first entry to a "#" is at the
		// earliest, and covers all that later ones could. Only a "#" below another
		// can be reached twice.
		if n.hash != nil && (!belowHash || w.entered.add(n.hash.id)) {
			out = w.visitHash(n.hash, at, out)
		}
		if at > len(w.key) {
			return append(out, n.targets.items...)
		}
		end := w.wordEnd(at)
		word := w.key[at:end]
		at = end + 1
		if n.star != nil {
			out = w.visit(n.star, at, belowHash, out)
		}
		if n.first != nil && n.first.word == string(word) {
			n = n.first
		} else {
			n = n.others[string(word)]
		}
	}
	return out
}

// visitHash lets the "#" at n take each possible number of words.
func (w *topicWalk[T]) visitHash(n *topicNode[T], at int, out []T) []T {
	if n.leaf() {
		return append(out, n.targets.items...)
	}
	for ; at <= len(w.key); at = w.wordEnd(at) + 1 {
		out = w.visit(n, at, true, out)
	}
	return w.visit(n, at, true, out)
}

// wordEnd is a plain loop because words are too short for IndexByte to pay.
func (w *topicWalk[T]) wordEnd(at int) int {
	for key := w.key; at < len(key) && key[at] != '.'; {
		at++
	}
	return at
}
