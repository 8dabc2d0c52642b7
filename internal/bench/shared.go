package bench

import (
	"net"
	"time"
)

// Clock reads the CPU time that a process has used, in steps of 10 ms.
type Clock func() (time.Duration, error)

// BrokerClock returns the clock of the process that accepted a connection.
func BrokerClock(local, remote net.Addr) (Clock, error) {
	p, err := findProcess(0, local, remote)
	return p.cpu, err
}

// OwnClock returns this process's clock. It stands still where there is no /proc.
func OwnClock() Clock { return self().cpu }

// Series makes numbered bodies of text for another load, and checks them as they return.
type Series struct {
	bodies *bodies
	order  order
}

// NewSeries takes a size of at least 16. Messages whose numbers are equal modulo
// strands must arrive in order; with no strands, none need.
func NewSeries(size, strands int) *Series { return &Series{newBodies(size, true), newOrder(strands)} }

// Append appends the body of message n. It is safe for concurrent use.
func (s *Series) Append(buf []byte, n int64) []byte { return s.bodies.append(buf, n) }

// Check refuses a body that is damaged, out of order or seen before.
func (s *Series) Check(body []byte) error {
	n, err := s.bodies.check(body)
	if err != nil {
		return err
	}
	return s.order.check(0, 1, n)
}
