package tunnel

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/warrenmq/warren/amqp/wire"
	"github.com/warrenmq/warren/core/message"
)

const maxLoginFrameBytes = 64 << 10

var errGuest = errors.New("guest may log in only from loopback; make another user on the broker")

// screenLogin passes on the client's login only if it names a user other than guest.
func screenLogin(client, broker net.Conn) error {
	answer, err := readMethod(client)
	if err != nil {
		return fmt.Errorf("read the client's login: %w", err)
	}
	login, ok := answer.(*wire.ConnectionStartOk)
	if !ok {
		return fmt.Errorf("the client sent %v in place of its login", answer.ID())
	}
	if login.Response, err = screenResponse(login.Mechanism, login.Response); err != nil {
		refuse(client, wire.AccessRefused, err)
		return err
	}
	_, err = broker.Write(login.Append(nil, 0))
	return err
}

// screenResponse returns the response for the broker. It is encoded anew, so that the broker
// cannot find another name in it than the one that was checked.
func screenResponse(mechanism, response string) (string, error) {
	var user string
	switch mechanism {
	case "PLAIN":
		parts := strings.Split(response, "\x00")
		if len(parts) != 3 {
			return "", errors.New("the response is not a user name and a password, each after a NUL")
		}
		user, response = parts[1], "\x00"+parts[1]+"\x00"+parts[2]
	case "AMQPLAIN":
		login, _ := message.Table(response).Get("LOGIN")
		password, _ := message.Table(response).Get("PASSWORD")
		userText, hasUser := login.Text()
		passwordText, hasPassword := password.Text()
		if !hasUser || !hasPassword {
			return "", errors.New("the response is not a table with the strings LOGIN and PASSWORD")
		}
		user = string(userText)
		response = string(message.Table(nil).Append("LOGIN", message.String(user)).Append("PASSWORD", message.String(string(passwordText))))
	default:
		return "", fmt.Errorf("%.20q is allowed only from loopback; log in with PLAIN or AMQPLAIN", mechanism)
	}
	if strings.EqualFold(user, "guest") {
		return "", errGuest
	}
	return response, nil
}

// readMethod reads one method of channel 0, and not a byte more.
func readMethod(r io.Reader) (wire.Method, error) {
	buf := make([]byte, wire.FrameHeaderSize)
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, err
	}
	size := wire.FrameSize(buf)
	if size > maxLoginFrameBytes {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d before login", size, maxLoginFrameBytes)
	}
	buf = append(buf, make([]byte, int(size)-len(buf))...)
	if _, err := io.ReadFull(r, buf[wire.FrameHeaderSize:]); err != nil {
		return nil, err
	}
	frame, _, err := wire.ParseFrame(buf, maxLoginFrameBytes)
	if err != nil {
		return nil, err
	}
	if frame.Type != wire.FrameMethod || frame.Channel != 0 {
		return nil, errors.New("the frame is not a method on channel 0")
	}
	id, args, err := frame.Method()
	if err != nil {
		return nil, err
	}
	return wire.DecodeMethod(id, args)
}
