package main

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPageNamesTheBrokerAsText(t *testing.T) {
	w := httptest.NewRecorder()
	handler(`ws://localhost:1/ws?"><script>`).ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
	if want := `data-broker="ws://localhost:1/ws?&#34;&gt;&lt;script&gt;"`; !strings.Contains(w.Body.String(), want) {
		t.Errorf("the page lacks %s:\n%s", want, w.Body)
	}
}
