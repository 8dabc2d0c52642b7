package bench

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sampleReport() *Report {
	r := &Report{Brokers: []Broker{{"new", "h:1", "New 1", "new, pid 7"}, {"old", "h:2", "Old 2", ""}}}
	transient := scenarios[1].with(&Options{})
	add := func(target string, rate, p99 float64) {
		r.add(step{scenario: transient, target: &Target{Name: target}}, result{
			figures: []figure{{metric{"rate", "msg/s", false}, rate}, {metric{"p99", "µs", true}, p99}},
			notes:   []string{"said once"},
		})
	}
	for _, rate := range []float64{9e6, 1e6, 5e6} {
		add("new", rate, 50)
		add("old", rate/40, 200)
	}
	return r
}

func TestTable(t *testing.T) {
	var got strings.Builder
	if err := sampleReport().WriteTable(&got); err != nil {
		t.Fatal(err)
	}
	want := `new  h:1, announces "New 1", new, pid 7
old  h:2, announces "Old 2"

scenario   median       new                old
transient  rate, msg/s  5,000,000 (40.0×)  125,000
           p99, µs      50.0 (4.00× less)  200

transient  16 B, a classic queue, auto-ack, at most 20,000 ahead

said once
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestJSONKeepsEveryRun(t *testing.T) {
	var out strings.Builder
	if err := sampleReport().WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Scenarios []struct {
			Figures []struct {
				Unit    string
				Brokers map[string]Cell
			}
		}
	}
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatal(err)
	}
	rate := got.Scenarios[0].Figures[0]
	want := map[string]Cell{"new": {5e6, []float64{9e6, 1e6, 5e6}, 40}, "old": {125e3, []float64{225e3, 25e3, 125e3}, 0}}
	if diff := cmp.Diff(want, rate.Brokers); diff != "" || rate.Unit != "msg/s" {
		t.Error(rate.Unit, diff)
	}
}

func TestMedianOfAnEvenNumber(t *testing.T) {
	if got := median([]float64{8, 1, 2, 4}); got != 3 {
		t.Errorf("median = %v, want 3", got)
	}
}
