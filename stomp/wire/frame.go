// Package wire is the codec of STOMP 1.0, 1.1 and 1.2, for clients and servers.
// It parses in place and encodes by appending.
package wire

// Version decides how headers are escaped.
type Version uint8

// The versions of the protocol.
const (
	V10 Version = iota
	V11
	V12
)

func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// Command is a frame's first line.
type Command string

// The commands of clients, and then those of servers.
const (
	Connect     Command = "CONNECT"
	Stomp       Command = "STOMP"
	Send        Command = "SEND"
	Subscribe   Command = "SUBSCRIBE"
	Unsubscribe Command = "UNSUBSCRIBE"
	Ack         Command = "ACK"
	Nack        Command = "NACK"
	Begin       Command = "BEGIN"
	Commit      Command = "COMMIT"
	Abort       Command = "ABORT"
	Disconnect  Command = "DISCONNECT"

	Connected Command = "CONNECTED"
	Message   Command = "MESSAGE"
	Receipt   Command = "RECEIPT"
	Error     Command = "ERROR"
)

// commands has the most frequent first.
var commands = [...]Command{
	Send, Message, Ack, Receipt, Nack, Begin, Commit, Abort, Subscribe, Unsubscribe, Connect, Stomp, Connected, Disconnect, Error,
}

// Heartbeat is what either side sends between frames to show that it is there.
const Heartbeat = "\n"

// Header is a name and a value, unescaped.
type Header struct{ Name, Value []byte }

// Frame is a frame or, if Parser.PieceBytes is set, a piece of a large one.
type Frame struct {
	// Command is empty in every piece but the first.
	Command Command
	// Headers are as they came, repeated ones too.
	Headers []Header
	// Length is the content-length, or -1 if there is none.
	Length int
	Body   []byte
	// More says that the body goes on in the next piece.
	More bool
}

// Get returns the first header of this name, and whether there is one.
func (f *Frame) Get(name string) ([]byte, bool) {
	for i := range f.Headers {
		if h := &f.Headers[i]; string(h.Name) == name {
			return h.Value, true
		}
	}
	return nil, false
}

// Text returns a copy of a header's value, or "".
func (f *Frame) Text(name string) string {
	value, _ := f.Get(name)
	return string(value)
}
