package core

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/warrenmq/warren/core/store"
	"github.com/warrenmq/warren/core/store/journal"
)

const memoLifetime = 10 * time.Minute

// memos are a vhost's idempotency keys. The lock comes before any queue's.
type memos struct {
	mu     sync.Mutex
	byKey  map[store.Key]*memo
	oldest deque[*memo]
	timer  *time.Timer
}

type memo struct {
	Key     []byte `json:"key"`
	ID      string `json:"id"`
	Expires int64  `json:"expires"`

	stored store.ID // 0 if it is not
	mark   journal.Mark
}

// memoBytes is about what a memo takes, here and in the committed state.
const memoBytes = 400

func (v *vhost) remember(w *work, key store.Key, id string, stored bool) *memo {
	m := &memo{Key: key[:], ID: id, Expires: dueAfter(w.now(), memoLifetime.Milliseconds())}
	if stored {
		m.stored, w.urgent = v.broker.newID(), true
		w.records.Define(store.Definition{Ref: v.ref(m.stored), Kind: memoKind, Data: encodeJSON(m)})
	}
	v.addMemo(m)
	v.armMemos()
	return m
}

func (v *vhost) restoreMemo(d store.Definition) error {
	m := &memo{stored: d.ID}
	if err := json.Unmarshal(d.Data, m); err != nil {
		return err
	}
	v.addMemo(m)
	return nil
}

func (v *vhost) addMemo(m *memo) {
	if v.memos.byKey == nil {
		v.memos.byKey = make(map[store.Key]*memo)
	}
	v.memos.byKey[store.Key(m.Key)] = m
	v.memos.oldest.push(m)
	v.broker.pressure.charge(memoBytes)
}

// armMemos needs the memos' lock.
func (v *vhost) armMemos() {
	if v.memos.timer == nil && v.memos.oldest.len() > 0 {
		due := time.UnixMilli((*v.memos.oldest.front()).Expires)
		v.memos.timer = time.AfterFunc(time.Until(due), func() { v.broker.background(v.forgetMemos) })
	}
}

// abandonMemos forgets those of a deleted vhost.
func (v *vhost) abandonMemos() {
	v.memos.mu.Lock()
	defer v.memos.mu.Unlock()
	v.broker.pressure.charge(-memoBytes * int64(v.memos.oldest.len()))
	v.memos.byKey, v.memos.oldest = nil, deque[*memo]{}
}

func (v *vhost) forgetMemos(w *work) {
	ms := &v.memos
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for n := 0; n < slice && ms.oldest.len() > 0 && (*ms.oldest.front()).Expires <= w.now(); n++ {
		m := ms.oldest.pop()
		if delete(ms.byKey, store.Key(m.Key)); m.stored != 0 {
			w.records.Drop(v.ref(m.stored))
		}
		v.broker.pressure.charge(-memoBytes)
	}
	if w.seal(); ms.oldest.len() == 0 {
		ms.byKey = nil // maps never shrink
	}
	ms.timer = nil
	v.armMemos()
}
