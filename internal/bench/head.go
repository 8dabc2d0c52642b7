package bench

import "strings"

// counter is a part of a message's properties that depends on the message's number.
type counter struct {
	digits int // decimal, with leading zeros; 0 for a single octet
	value  func(n int64) int64
}

// head is what goes before a body. Counters have a fixed width, so it is encoded once and each
// message overwrites only them.
type head struct {
	bytes []byte
	slots []slot
}

type slot struct {
	counter
	at int
}

// newHead takes a function that encodes a head with one value for each counter. It finds where
// each lies by changing its value, and so needs to know nothing of the encoding.
func newHead(counters []counter, encode func(values []string) []byte) head {
	values := make([]string, len(counters))
	for i, c := range counters {
		values[i] = strings.Repeat("0", max(c.digits, 1))
	}
	h := head{bytes: encode(values)}
	for i, c := range counters {
		zeros := values[i]
		values[i] = "1" + zeros[1:]
		changed, at := encode(values), 0
		for changed[at] == h.bytes[at] {
			at++
		}
		values[i], h.slots = zeros, append(h.slots, slot{c, at})
	}
	return h
}

// fill sets the counters of message n in the copy of h with which buf ends.
func (h *head) fill(buf []byte, n int64) {
	buf = buf[len(buf)-len(h.bytes):]
	for _, s := range h.slots {
		v := uint64(s.value(n))
		if s.digits == 0 {
			buf[s.at] = byte(v)
		}
		for i := s.at + s.digits - 1; i >= s.at && v > 0; i, v = i-1, v/10 {
			buf[i] = '0' + byte(v%10)
		}
	}
}
