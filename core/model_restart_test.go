package core_test

import (
	"slices"
	"time"
)

// The model test's operations that end sessions.

func (m *model) reconnect(s *refSession) {
	m.disconnect(s)
	m.openSession()
}

func (m *model) disconnect(s *refSession) {
	m.logf("close a session with %d consumers and %d unacked", len(s.consumers), len(s.unacked))
	s.disconnect()
	m.rig.settle()
	m.sessions = slices.DeleteFunc(m.sessions, func(other *refSession) bool { return other == s })
	for _, c := range s.consumers {
		c.leaving = true
	}
	s.settleRange(0, len(s.unacked), sessionLost)
	for len(s.consumers) > 0 {
		m.forget(s.consumers[0])
	}
	m.finish()
}

func (m *model) restart(*refSession) {
	m.note("restart")
	m.logf("restart")
	m.rig.broker.BeginShutdown()
	for m.stopping = true; len(m.sessions) > 0; {
		m.disconnect(m.sessions[0])
	}
	m.stopping = false
	m.check(m.rig.stop())
	m.reopen(false)
}

// crash comes just after the 100 ms within which every ack is promised to be synced.
func (m *model) crash(*refSession) {
	const syncedWithin = 100
	for m.nextEvent() <= m.now+syncedWithin {
		m.advance(m.nextEvent())
	}
	m.advance(m.now + syncedWithin)
	m.note("crash")
	m.logf("crash")
	m.rig.crash(m.Uint64())
	m.sessions = nil
	m.readers = slices.DeleteFunc(m.readers, func(q *refQueue) bool { return q.group == "" })
	m.reopen(true)
}

func (m *model) reopen(crashed bool) {
	down := pick(m.dice, 0, 0, m.wait())
	time.Sleep(time.Duration(down) * time.Millisecond)
	m.now += down
	m.logf("start")
	m.check(m.rig.start())
	m.rig.settle()
	for _, q := range m.all() {
		q.reopen(crashed)
	}
	m.finish()
	m.connect()
}
