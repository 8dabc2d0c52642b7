package core

// paged is a list that may grow to millions. Unlike a deque it never copies them
// to grow, and gives memory back as it shrinks. The zero value is empty.
type paged[T any] struct {
	pages   [][]T // each of pageLen, unless there is only one
	head, n int
}

const pageLen = 256

func (p *paged[T]) len() int { return p.n }

func (p *paged[T]) at(i int) *T {
	at := uint(p.head + i)
	return &p.pages[at/pageLen][at%pageLen]
}

// extend adds a zero element at the back and returns it.
func (p *paged[T]) extend() *T {
	switch end := p.head + p.n; {
	case p.pages == nil:
		p.pages = [][]T{make([]T, 2)}
	case end < pageLen && end == len(p.pages[0]):
		page := make([]T, min(2*(p.n+1), pageLen))
		copy(page, p.pages[0][p.head:])
		p.pages[0], p.head = page, 0
	case end == len(p.pages)*pageLen:
		p.pages = append(p.pages, make([]T, pageLen))
	}
	p.n++
	return p.at(p.n - 1)
}

func (p *paged[T]) popFront() T {
	v := p.vacate(0)
	if p.head++; p.head == pageLen {
		p.pages[0] = nil
		p.pages, p.head = p.pages[1:], 0
	}
	p.trim()
	return v
}

func (p *paged[T]) popBack() T {
	v := p.vacate(p.n - 1)
	p.trim()
	return v
}

func (p *paged[T]) vacate(i int) (v T) {
	slot := p.at(i)
	v, *slot = *slot, v
	p.n--
	return v
}

// trim leaves a little room, so that a length that wavers allocates nothing.
func (p *paged[T]) trim() {
	last := len(p.pages) - 1
	switch {
	case p.n == 0 && last == 0 && len(p.pages[0]) <= smallDeque:
		p.head = 0
	case p.n == 0:
		*p = paged[T]{}
	case p.head+p.n <= (last-1)*pageLen:
		p.pages[last] = nil
		p.pages = p.pages[:last]
	}
}
