package route

import (
	"slices"
	"sync"
)

// idSet is scratch space for one match. It lives on the stack, and borrows a
// map only if it outgrows that.
type idSet struct {
	few  [8]uint64
	n    int
	many map[uint64]struct{}
}

var idMaps = sync.Pool{New: func() any { return make(map[uint64]struct{}) }}

// add reports whether id is new.
func (s *idSet) add(id uint64) bool {
	if slices.Contains(s.few[:s.n], id) {
		return false
	}
	if s.n < len(s.few) {
		s.few[s.n] = id
		s.n++
		return true
	}
	if s.many == nil {
		s.many = idMaps.Get().(map[uint64]struct{})
	}
	before := len(s.many)
	s.many[id] = struct{}{}
	return len(s.many) > before
}

func (s *idSet) release() {
	if s.many != nil {
		clear(s.many)
		idMaps.Put(s.many)
	}
}
