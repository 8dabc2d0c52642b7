// Quic sends a message and gets it back over QUIC. Only the Dial field sets it
// apart from a program that uses TCP.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/quicamqp"
)

func main() {
	url := flag.String("url", "amqp://guest:guest@127.0.0.1:5671/", "the broker, with its QUIC port")
	pin := flag.String("pin", "", "what 'warren pin' prints; without it, the system's roots are trusted")
	flag.Parse()
	if err := run(*url, *pin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(url, pin string, out io.Writer) error {
	var dialer quicamqp.Dialer
	if pin != "" {
		dialer.Pins = []string{pin}
	}
	// The URL says amqp://, not amqps://, because the dialer does the encrypting.
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: dialer.Dial})
	if err != nil {
		return err
	}
	defer conn.Close()

	// Each channel is its own stream, so a packet lost on one does not delay the other.
	receiving, err := conn.Channel()
	if err != nil {
		return err
	}
	sending, err := conn.Channel()
	if err != nil {
		return err
	}
	queue, err := receiving.QueueDeclare("", false, false, true /* exclusive */, false, nil)
	if err != nil {
		return err
	}
	deliveries, err := receiving.Consume(queue.Name, "", true /* autoAck */, false, false, false, nil)
	if err != nil {
		return err
	}
	if err := sending.Publish("", queue.Name, false, false, amqp.Publishing{Body: []byte("21.5 °C")}); err != nil {
		return err
	}
	reading, ok := <-deliveries
	if !ok {
		return errors.New("the connection ended before the message came")
	}
	fmt.Fprintf(out, "received %s over %s\n", reading.Body, conn.RemoteAddr().Network())
	return nil
}
