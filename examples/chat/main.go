// Chat serves a page whose visitors talk to each other through the broker, with
// STOMP over WebSocket. This program only hands out the page.
package main

import (
	_ "embed"
	"flag"
	"html/template"
	"log"
	"net/http"
	"time"
)

//go:embed index.html
var source string

var page = template.Must(template.New("chat").Parse(source))

func handler(brokerURL string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := page.Execute(w, brokerURL); err != nil {
			log.Print(err)
		}
	}
}

func main() {
	url := flag.String("url", "ws://localhost:15672/ws", "the broker's WebSocket")
	addr := flag.String("listen", "localhost:8080", "where to serve the page")
	flag.Parse()
	log.Printf("open http://%s/ in two windows", *addr)
	server := http.Server{Addr: *addr, Handler: handler(*url), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
