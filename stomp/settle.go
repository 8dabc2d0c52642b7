package stomp

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/core/message"
	"github.com/warrenmq/warren/stomp/wire"
)

// ackMode is also the letter before the delivery tag in a message's id, from which
// an ACK learns whether it is cumulative.
type ackMode byte

const (
	ackAuto       ackMode = 'a'
	ackCumulative ackMode = 'c'
	ackIndividual ackMode = 'i'
)

func parseAckMode(text string) (ackMode, error) {
	switch text {
	case "", "auto":
		return ackAuto, nil
	case "client":
		return ackCumulative, nil
	case "client-individual":
		return ackIndividual, nil
	}
	return 0, failf(titleHeader, "ack must be auto, client or client-individual, not %.40q", text)
}

func (k *sink) appendID(buf []byte, mode ackMode, tag uint64) []byte {
	return strconv.AppendUint(append(append(buf, k.session...), '-', byte(mode)), tag, 10)
}

func (k *sink) parseID(id []byte) (mode ackMode, tag uint64, ok bool) {
	rest, ours := bytes.CutPrefix(id, []byte(k.session))
	if !ours || len(rest) < 3 {
		return 0, 0, false
	}
	tag, err := strconv.ParseUint(string(rest[2:]), 10, 64)
	return ackMode(rest[1]), tag, err == nil
}

// settler is a session or a transaction.
type settler interface {
	Settle(tag uint64, multiple bool, outcome core.Outcome) error
	SettleThrough(tag uint64, outcome core.Outcome) error
}

func (c *connection) settle(f *wire.Frame) error {
	name, source := "id", "ack"
	if c.sink.version < wire.V12 {
		name, source = "message-id", "message-id"
	}
	id, _ := f.Get(name)
	mode, tag, ok := c.sink.parseID(id)
	if !ok {
		return failf(titleHeader, "in STOMP %s, %s needs as its %s header the %s header of a MESSAGE of this connection, not %.60q",
			c.sink.version, f.Command, name, source, id)
	}
	if mode == ackAuto {
		return failf(titleHeader, "message %q needs no %s: its subscription has ack:auto", id, f.Command)
	}
	outcome := core.Ack
	if f.Command == wire.Nack {
		requeue := true
		if err := readFlag(f, "requeue", &requeue); err != nil {
			return err
		}
		if outcome = core.Discard; requeue {
			outcome = core.Return
		}
	}
	var to settler = c.session
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	} else if tx != nil {
		to = tx
	}
	if mode == ackCumulative {
		err = to.SettleThrough(tag, outcome)
	} else {
		err = to.Settle(tag, false, outcome)
	}
	if errors.Is(err, core.ErrPrecondition) {
		e := translate(err)
		e.detail += ": message " + string(id) + " is not awaiting an ACK; with ack:client, one covers all earlier messages"
		return e
	}
	return err
}

const maxTransactions = 1024

// transactionOf returns nil if f is in none.
func (c *connection) transactionOf(f *wire.Frame) (*core.Tx, error) {
	id, ok := f.Get("transaction")
	if !ok {
		return nil, nil
	}
	if tx := c.transactions[string(id)]; tx != nil {
		return tx, nil
	}
	return nil, failf(titleTransaction, "no transaction %.300q is open", id)
}

func (c *connection) transact(f *wire.Frame) error {
	id := f.Text("transaction")
	if id == "" || len(id) > message.MaxShortString {
		return failf(titleTransaction, "%s must have a transaction header of 1 to %d bytes", f.Command, message.MaxShortString)
	}
	if f.Command == wire.Begin {
		return c.begin(id)
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	if f.Command == wire.Abort {
		tx.Rollback()
	} else if err := tx.Commit(); err != nil {
		return err
	}
	delete(c.transactions, id)
	return nil
}

func (c *connection) begin(id string) error {
	switch {
	case c.transactions[id] != nil:
		return failf(titleTransaction, "transaction %q is already open", id)
	case len(c.transactions) == maxTransactions:
		return failf(titleTransaction, "a connection can have at most %d open transactions", maxTransactions)
	case c.transactions == nil:
		c.transactions = make(map[string]*core.Tx)
	}
	c.transactions[id] = c.session.Begin()
	return nil
}
