package core

import "time"

// editLock is what a client holds to add or remove queues, exchanges or bindings.
type editLock struct{ v *vhost }

func (l editLock) Lock() {
	l.v.editing.RLock()
	l.v.mu.Lock()
}

func (l editLock) Unlock() {
	l.v.mu.Unlock()
	l.v.editing.RUnlock()
}

// endEdit logs an edit, unlocks its editLock, and sees to the queues that it deleted.
func (v *vhost) endEdit(w *work) {
	w.commit()
	editLock{v}.Unlock()
	w.dispose()
}

// checkRoomToAdd says why no queue or exchange can be added. It needs vhost.mu.
func (v *vhost) checkRoomToAdd() error {
	if v.demolished {
		return refuse(ErrAccessRefused, "vhost '%s' is deleted", v.name)
	}
	return v.topology().checkRoom()
}

// editSlice bounds the objects that one hold of vhost.mu adds or removes.
const editSlice = 2048

// pacer breaks up a long edit. Its user holds vhost.mu, and no queue's lock.
type pacer struct {
	vhost *vhost
	work  *work
	done  int
}

// step counts one object. After each slice it logs what is done, and lets go of vhost.mu.
func (p *pacer) step() {
	if p.done++; p.done%editSlice != 0 {
		return
	}
	p.work.commit()
	p.vhost.mu.Unlock()
	// Publishers lock for each message, so locking again at once would let only one through.
	time.Sleep(time.Millisecond)
	p.vhost.mu.Lock()
	p.work.clock = 0
}
