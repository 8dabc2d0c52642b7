// Chat serves a page whose visitors talk to each other through the broker, with
// STOMP over WebSocket. This program only hands out the page.
package main

import (
	"embed"
	"flag"
	"html/template"
	"log"
	"net"
	"net/http"
	"time"
)

//go:embed index.html
var source string

//go:embed chat.js
var script embed.FS

var page = template.Must(template.New("chat").Parse(source))

func handler(brokerURL string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /chat.js", http.FileServerFS(script))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		if err := page.Execute(w, brokerURL); err != nil {
			log.Print(err)
		}
	})
	return mux
}

func main() {
	url := flag.String("url", "ws://localhost:15672/ws", "the broker's WebSocket")
	addr := flag.String("listen", "localhost:8080", "where to serve the page")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("open http://%s/ in two windows", listener.Addr())
	server := http.Server{Handler: handler(*url), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
