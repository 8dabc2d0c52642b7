package bench

import "fmt"

// order checks that messages arrive once each, and in order within each strand. A message's
// strand is its number modulo the number of strands.
type order struct {
	next []int64          // the number due in each strand
	seen map[int64]uint64 // a set of bits, where there are no strands
}

// newOrder with no strands promises no order.
func newOrder(strands int) order {
	if strands == 0 {
		return order{seen: map[int64]uint64{}}
	}
	next := make([]int64, strands)
	for i := range next {
		next[i] = int64(i)
	}
	return order{next: next}
}

// check takes message n from one of several queues that receive the numbers in turn.
func (o *order) check(queue, queues int, n int64) error {
	strand := queue
	if len(o.next) != queues {
		if n%int64(queues) != int64(queue) {
			return fmt.Errorf("message %d was sent to another queue", n)
		}
		if o.seen != nil {
			return o.checkOnce(n)
		}
		strand = int(uint64(n) % uint64(len(o.next)))
	}
	if n != o.next[strand] {
		return fmt.Errorf("message %d arrived where %d was due", n, o.next[strand])
	}
	o.next[strand] += int64(len(o.next))
	return nil
}

func (o *order) checkOnce(n int64) error {
	word, bit := o.seen[n>>6], uint64(1)<<(n&63)
	if word&bit != 0 {
		return fmt.Errorf("message %d arrived twice", n)
	}
	o.seen[n>>6] = word | bit
	return nil
}
