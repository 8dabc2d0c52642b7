package management

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
)

// readMessages is readBody for messages, which are held back when memory is short.
func (c *call) readMessages(s *core.Session, check func(size int64) error) ([]byte, error) {
	return c.ReadBody(nil, func(size int64, fresh int) error {
		if err := check(size); err != nil || fresh == 0 {
			return err
		}
		return s.Reserve(fresh)
	})
}

func publish(c *call, s *core.Session) error {
	data, err := c.readMessages(s, func(size int64) error { return checkSize(size, maxPublishBytes) })
	if err != nil {
		return err
	}
	var m message.Message
	if err := decode(data, func(o *object) { m = readMessage(o, c.exchange("exchange")) }); err != nil {
		return err
	}
	if err := c.checkNesting(m.Properties().Headers()); err != nil {
		return err
	}
	if err := s.CheckMessage(m); err != nil {
		return err
	}
	receipt, err := s.Submit(core.Submission{Message: m})
	if err != nil {
		return err
	} else if receipt.Refused {
		return badRequest("a queue is full and refused the message: try again once its consumers have caught up")
	}
	if err := s.AwaitSafe(); err != nil {
		return err
	}
	return answer(c, struct {
		Routed bool `json:"routed"`
	}{receipt.Routed})
}

func readMessage(o *object, exchange string) message.Message {
	o.Need("routing_key", "properties", "payload", "payload_encoding")
	var props message.Properties
	o.Within("properties", func(o *object) { props = readProperties(o) })
	body := []byte(o.Text("payload"))
	switch encoding := o.Word("payload_encoding"); encoding {
	case "string", "":
	case "base64":
		var err error
		if body, err = base64.StdEncoding.AppendDecode(nil, body); err != nil {
			o.Fail(`"payload" is not base64: %v`, err)
		}
	default:
		o.Fail(`"payload_encoding" must be string or base64, not %q`, encoding)
	}
	return message.New(exchange, o.Short("routing_key"), props, body)
}

func adopt(c *call, s *core.Session) error {
	// A batch has room for one message of the largest size as well.
	data, err := c.readMessages(s, func(size int64) error {
		if s.CheckSize(uint64(max(size-maxPublishBytes, 0))) != nil {
			return checkSize(size, maxPublishBytes)
		}
		return nil
	})
	if err != nil {
		return err
	}
	messages, err := splitMessages(data, c.options.MaxNesting)
	if err != nil {
		return badRequest("%v; none was taken", err)
	}
	return c.done(s.Adopt(c.name("queue"), messages))
}

// splitMessages reads messages that each follow their length. It copies them, so
// that one which stays long does not keep the others in memory.
func splitMessages(data []byte, maxNesting int) (messages []message.Message, err error) {
	const lengthBytes = 4
	for len(data) > 0 {
		if len(data) < lengthBytes || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-lengthBytes) {
			return nil, fmt.Errorf("message %d is cut short", len(messages)+1)
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(data))
		m, err := message.Parse(data[lengthBytes:end])
		var props message.Properties
		if err == nil {
			props, err = m.Properties().Validate(maxNesting)
		}
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", len(messages)+1, err)
		}
		messages, data = append(messages, m.WithProperties(props)), data[end:]
	}
	return messages, nil
}
