// Jobs is the backend of a page that has slow work done. It serves the page and
// hands it a token; the page then talks to the broker alone, and ./worker does the work.
package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"
)

const queue = "jobs.primes"

//go:embed page
var files embed.FS

func main() {
	api := flag.String("url", "http://guest:guest@localhost:15672/", "the broker's HTTP address, with a login")
	addr := flag.String("listen", "localhost:8081", "where to serve the page")
	flag.Parse()
	log.Fatal(serve(*api, *addr))
}

func serve(api, addr string) error {
	handler, err := newHandler(api)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("open http://%s/", listener.Addr())
	server := http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}

// grant is all that the page learns. The backend's password is not in it.
type grant struct {
	Broker string `json:"broker"`
	Queue  string `json:"queue"`
	Token  string `json:"token"`
}

type tokenRequest struct {
	Publish []string `json:"publish"`
	TTL     string   `json:"ttl"`
}

func newHandler(api string) (http.Handler, error) {
	broker, err := url.Parse(api)
	if err != nil {
		return nil, err
	}
	// A token cannot declare, and jobs must have somewhere to wait for a worker.
	if _, err := call(context.Background(), "PUT", broker.JoinPath("v1/queues", queue), nil); err != nil {
		return nil, err
	}
	page, err := fs.Sub(files, "page")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		// A real backend checks its visitor's login here, and names them as the token's subject.
		g, err := newGrant(r.Context(), broker)
		if err != nil {
			log.Print(err)
			http.Error(w, "the broker gave no token", http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(g); err != nil {
			log.Print(err)
		}
	})
	return mux, nil
}

// newGrant makes a token that can submit to one queue, and watch only its own jobs.
func newGrant(ctx context.Context, broker *url.URL) (grant, error) {
	g := grant{Broker: broker.Scheme + "://" + broker.Host, Queue: queue}
	request, err := json.Marshal(tokenRequest{Publish: []string{queue}, TTL: "1h"})
	if err != nil {
		return g, err
	}
	answer, err := call(ctx, "POST", broker.JoinPath("v1/tokens"), request)
	if err != nil {
		return g, err
	}
	err = json.Unmarshal(answer, &g)
	return g, err
}

// call logs in with the user and password in target.
func call(ctx context.Context, method string, target *url.URL, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s", method, target.Redacted(), answer)
	}
	return answer, err
}
