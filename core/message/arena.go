package message

import "bytes"

const (
	arenaBytes    = 1 << 10
	maxArenaShare = 128
)

// Arena builds tiny messages that arrive together, several to an allocation. Only
// neighbours with one route share, as they tend to go at the same time; at worst
// one that stays keeps a kilobyte. The zero value is ready.
type Arena struct {
	free  []byte
	route []byte // of the messages before free
}

// Build is the package's Build. coming is how many bytes of input follow this message.
func (a *Arena) Build(route []byte, props Properties, body []byte, coming int) Message {
	props = props.Encoded()
	size := len(route) + lengthBytes + len(props) + len(body)
	if size > maxArenaShare {
		return Build(route, props, body)
	}
	if same := bytes.Equal(route, a.route); !same || size > len(a.free) {
		room := size
		if same {
			room = min(arenaBytes, size+coming)
		}
		a.free = make([]byte, room)
	}
	m := Message(a.free[:size:size])
	m.fill(route, props, body)
	a.free, a.route = a.free[size:], m[:len(route)]
	return m
}
