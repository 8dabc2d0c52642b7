package core

import "weak"

// deque is a growable ring. The zero value is empty.
//
// Once empty, it holds a large buffer only weakly: a busy queue gets it back for
// its next burst, and a quiet one loses it to the garbage collector.
type deque[T any] struct {
	buf     []T
	head, n int
	box     *[]T // keeps spare alive while buf is in use
	spare   weak.Pointer[[]T]
}

const smallDeque = 16

func (d *deque[T]) len() int { return d.n }

func (d *deque[T]) at(i int) *T { return &d.buf[(d.head+i)&(len(d.buf)-1)] }

func (d *deque[T]) front() *T { return &d.buf[d.head] }

func (d *deque[T]) back() *T { return d.at(d.n - 1) }

// extend adds a zero element at the back and returns it.
func (d *deque[T]) extend() *T {
	if d.n == len(d.buf) {
		d.grow()
	}
	d.n++
	return d.back()
}

func (d *deque[T]) push(v T) { *d.extend() = v }

func (d *deque[T]) pop() T {
	v := d.buf[d.head]
	d.drop()
	return v
}

// drop discards the front element.
func (d *deque[T]) drop() {
	var zero T
	d.buf[d.head] = zero
	d.head = (d.head + 1) & (len(d.buf) - 1)
	if d.n--; d.n == 0 && d.box != nil {
		d.buf, d.box, d.head = nil, nil, 0
	}
}

// filter keeps, in order, the elements that keep accepts.
func (d *deque[T]) filter(keep func(*T) bool) {
	for range d.n {
		if v := d.pop(); keep(&v) {
			d.push(v)
		}
	}
}

func (d *deque[T]) grow() {
	if d.buf == nil {
		if d.box = d.spare.Value(); d.box != nil {
			d.buf = *d.box
			return
		}
	}
	buf := make([]T, max(2*d.n, 2))
	copy(buf[copy(buf, d.buf[d.head:]):], d.buf[:d.head])
	d.buf, d.head = buf, 0
	if len(buf) > smallDeque {
		d.box = new(buf)
		d.spare = weak.Make(d.box)
	}
}
