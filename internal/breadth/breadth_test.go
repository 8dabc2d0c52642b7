package main

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren"
	bt "github.com/warrenmq/warren/internal/brokertest"
)

// start returns a broker that speaks every protocol, its argument, and options for the smallest run.
func start(t *testing.T, only string) (*bt.Broker, string, *options) {
	certificate := bt.Certify(t, pkix.Name{CommonName: "broker"}, nil)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	bt.Check(t, err)
	config := warren.Config{
		STOMP: "0", HTTP: "0", AMQPS: "0", STOMPS: warren.Off, HTTPS: warren.Off,
		TLSCert: bt.WritePEM(t, "CERTIFICATE", certificate.Certificate[0]), TLSKey: bt.WritePEM(t, "PRIVATE KEY", key),
	}
	b := bt.Start(t, config)
	o := &options{duration: time.Millisecond, only: regexp.MustCompile(only), shrink: 1000}
	bt.Check(t, o.trust(config.TLSCert))
	return b, fmt.Sprintf("warren=%s,stomp://%s,ws://%s,http://%[3]s,amqps://%s", b.AMQPURL(), b.Addr("stomp"), b.Addr("http"), b.Addr("amqps")), o
}

func rows(t *testing.T, o *options, brokers ...string) (rows [][]string) {
	var out strings.Builder
	bt.Check(t, o.run(t.Context(), brokers, &out))
	for line := range strings.Lines(out.String()) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "case" {
			rows = append(rows, fields)
		}
	}
	return rows
}

func TestEveryCaseGivesARate(t *testing.T) {
	_, arg, o := start(t, "")
	all := rows(t, o, arg)
	bt.Equal(t, "rows", len(all), len(o.comparisons())+len(scalings))
	for _, row := range all {
		if _, err := strconv.Atoi(row[1]); err != nil {
			t.Errorf("no rate in %q", row)
		}
	}
}

func TestCaseWithoutItsURLIsLeftOut(t *testing.T) {
	b, arg, o := start(t, "^ws-to-amqp$")
	row := rows(t, o, arg, "bare="+b.AMQPURL())[0]
	bt.Equal(t, "the second broker's figures and the ratio", strings.Join(row[4:], " "), "- - - -")
}

func TestStrangerInTheQueueFailsTheTrial(t *testing.T) {
	_, arg, o := start(t, "")
	b, err := parseBroker(arg)
	bt.Check(t, err)
	bt.Check(t, b.probe(new(tls.Config)))
	var queue string
	tr := trial{broker: b, load: flow{size: 16, from: intruder{&queue}}.load}
	if _, err := tr.run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "not what was published") {
		t.Errorf("got %v", err)
	}
	conn, err := b.dial("amqp", nil)
	bt.Check(t, err)
	defer func() { bt.Check(t, conn.Close()) }()
	ch, err := conn.Channel()
	bt.Check(t, err)
	if _, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil); err == nil {
		t.Errorf("%s was left behind", queue)
	}
}

// intruder sends other bodies than it is given, and notes to which queue.
type intruder struct{ queue *string }

func (intruder) consume(*route) error { return nil }

func (i intruder) senders(r *route) ([]sender, error) {
	*i.queue = r.queues[0]
	return []sender{{send: func(int64, []byte) error {
		return r.admin.Publish("", *i.queue, false, false, amqp.Publishing{Body: []byte("sixteen bytes...")})
	}}}, nil
}
