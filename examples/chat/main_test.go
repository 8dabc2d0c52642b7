package main

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPageNamesTheBrokerAsText(t *testing.T) {
	w := httptest.NewRecorder()
	handler("ws://localhost:1/ws?</script>")(w, httptest.NewRequest("GET", "/", nil))
	if want := `new WebSocket("ws://localhost:1/ws?\u003c/script\u003e"`; !strings.Contains(w.Body.String(), want) {
		t.Errorf("the page lacks %s:\n%s", want, w.Body)
	}
}
