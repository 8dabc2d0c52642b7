package main

import (
	"fmt"
	"time"
)

type transport string

const (
	cubic    transport = "TCP, CUBIC"
	bbr      transport = "TCP, BBR"
	quicBare transport = "QUIC, no spare copies"
	quic     transport = "QUIC"
)

var transports = []transport{cubic, bbr, quicBare, quic}

// congestion returns the kernel's name for TCP's congestion control.
func (t transport) congestion() string {
	if t == bbr {
		return "bbr"
	}
	return "cubic"
}

// bulk as a rate means as much as the link takes.
const bulk = 0

// condition is a link and a load on it.
type condition struct {
	Link link
	Rate int  // messages a second, over all channels
	Down bool // the consumer is across the link from the broker, instead of the publisher
}

func (c condition) String() string {
	s := fmt.Sprintf("%d/s", c.Rate)
	if c.Rate == bulk {
		s = "bulk"
	}
	s += fmt.Sprintf(", %g%% loss", 100*c.Link.Loss)
	if c.Link.Burst > 0 {
		s += " in bursts"
	}
	if c.Link.Mbits != usualMbits {
		s += fmt.Sprintf(", %g Mbit/s", c.Link.Mbits)
	}
	if c.Down {
		s += ", down"
	}
	return s
}

const usualMbits = 20

func up(rate int, lossPercent float64) condition {
	return condition{Link: link{Mbits: usualMbits, Delay: 25 * time.Millisecond, Loss: lossPercent / 100}, Rate: rate}
}

func (c condition) down() condition   { c.Down = true; return c }
func (c condition) bursty() condition { c.Link.Burst = 20 * time.Millisecond; return c }
func (c condition) narrow() condition { c.Link.Mbits = 2; return c }

// row is the transports that are compared under one condition. They run at the same time,
// so that whatever else the machine does touches them alike.
type row struct {
	condition
	transports []transport
	targets    []target
	Figures    map[transport]figures
}

func plan() (rows []*row) {
	add := func(transports []transport, targets []target, conditions ...condition) {
		for _, c := range conditions {
			rows = append(rows, &row{c, transports, targets, map[transport]figures{}})
		}
	}
	add(transports, []target{fewerLate, copiesHarmless}, up(320, 1), up(320, 2), up(320, 1).down(), up(320, 2).down())
	add(transports, []target{shortTail, halfTheTail, copiesHarmless}, up(80, 2), up(80, 5), up(80, 2).down(), up(80, 5).down())
	add(transports, []target{copiesHarmless}, up(320, 5), up(80, 1), up(80, 2).bursty(), up(320, 2).bursty())
	add([]transport{quicBare, quic}, []target{copiesHarmless}, up(20, 5), up(160, 2), up(160, 5), up(640, 1), up(80, 2).narrow(), up(320, 2).narrow())
	add([]transport{cubic, bbr, quic}, []target{fullSpeed}, up(bulk, 0), up(bulk, 0).down())
	add([]transport{cubic, bbr, quic}, nil, up(bulk, 2))
	return rows
}

// waves groups rows that can run side by side within a budget of messages a second. Bulk runs alone.
func waves(rows []*row, budget int) (all [][]*row) {
	var room []int
next:
	for _, r := range rows {
		cost := r.Rate * len(r.transports)
		if r.Rate == bulk {
			cost = budget + 1
		}
		for i := range all {
			if cost <= room[i] {
				all[i], room[i] = append(all[i], r), room[i]-cost
				continue next
			}
		}
		all, room = append(all, []*row{r}), append(room, budget-cost)
	}
	return all
}
