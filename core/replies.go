package core

import (
	"crypto/rand"
	"strings"

	"github.com/warrenmq/warren/core/message"
)

// ReplyQueue is the pseudo-queue of direct reply-to. Consuming it gives the
// session a private queue, whose name replaces this one in what it publishes.
const ReplyQueue = "amq.rabbitmq.reply-to"

func isReplyName(name string) bool {
	return name == ReplyQueue || strings.HasPrefix(name, ReplyQueue+".")
}

func (s *Session) openReplies(spec ConsumerSpec) (*queue, error) {
	if s.replyQueue != nil {
		return nil, refuse(ErrPrecondition, "reply consumer already set")
	}
	if !spec.NoAck {
		return nil, refuse(ErrPrecondition, "reply consumer cannot acknowledge")
	}
	v := s.conn.vhost
	q := v.newQueue(v.broker.newID(), QueueSpec{Name: ReplyQueue + "." + rand.Text(), AutoDelete: true}, &defaultSettings)
	q.replies = true
	v.mu.Lock()
	defer v.mu.Unlock()
	v.queues[q.spec.Name], s.replyQueue = q, q
	v.replyQueues++
	return q, nil
}

// inspectReplies tells a responder whether its requester is still there.
func (v *vhost) inspectReplies(name string) (QueueInfo, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if name != ReplyQueue && v.queues[name] == nil {
		return QueueInfo{}, v.queueNamed(name).missing()
	}
	return QueueInfo{Name: name, Consumers: 1}, nil
}

func (s *Session) withReplyAddress(props message.Properties) (message.Properties, error) {
	if s.replyQueue == nil {
		return nil, refuse(ErrPrecondition, "fast reply consumer does not exist")
	}
	return props.WithText(message.ReplyTo, s.replyQueue.spec.Name), nil
}
