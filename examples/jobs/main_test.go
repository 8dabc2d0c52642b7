package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warrenmq/warren"
	"github.com/warrenmq/warren/internal/brokertest"
)

func ask(handler http.Handler, method, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(method, path, nil))
	return w
}

func TestTokenAllowsOnlyAVisitorsOwnJobs(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{HTTP: "0"})
	broker.Channel().Queue("other", nil)
	handler, err := newHandler("http://guest:guest@" + broker.Addr("http") + "/")
	brokertest.Check(t, err)
	brokertest.Equal(t, "the page's script", ask(handler, "GET", "/jobs.js").Code, http.StatusOK)

	var visitor, stranger grant
	brokertest.Check(t, json.NewDecoder(ask(handler, "POST", "/token").Body).Decode(&visitor))
	brokertest.Check(t, json.NewDecoder(ask(handler, "POST", "/token").Body).Decode(&stranger))
	brokertest.Equal(t, "the broker, without a login", visitor.Broker, "http://"+broker.Addr("http"))

	expect := func(g grant, method, path string, status int) http.Header {
		t.Helper()
		request, err := http.NewRequest(method, g.Broker+path, nil)
		brokertest.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+g.Token)
		response, err := http.DefaultClient.Do(request)
		brokertest.Check(t, err)
		defer response.Body.Close()
		brokertest.Equal(t, method+" "+path, response.StatusCode, status)
		return response.Header
	}
	job := expect(visitor, "POST", "/v1/queues/"+visitor.Queue+"/jobs", http.StatusAccepted).Get("Location")
	expect(visitor, "GET", job, http.StatusOK)
	expect(stranger, "GET", job, http.StatusNotFound)
	expect(visitor, "POST", "/v1/queues/other/jobs", http.StatusForbidden)
	expect(visitor, "POST", "/v1/queues/"+visitor.Queue+"/receive", http.StatusForbidden)

	brokertest.Check(t, broker.Close())
	brokertest.Equal(t, "without a broker", ask(handler, "POST", "/token").Code, http.StatusBadGateway)
}

func TestWrongPasswordIsReportedButNotShown(t *testing.T) {
	broker := brokertest.Start(t, warren.Config{HTTP: "0"})
	_, err := newHandler("http://guest:hunter2@" + broker.Addr("http") + "/")
	if err == nil || !strings.Contains(err.Error(), "Unauthorized") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got error %v", err)
	}
}
