package api

import "fmt"

// ProblemType is the Content-Type of a Problem.
const ProblemType = "application/problem+json"

// Problem is an error, as RFC 9457 has it.
type Problem struct {
	Title  string `json:"title" doc:"The name of the status."`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"What went wrong, and what to do next."`
}

func (p *Problem) Error() string { return fmt.Sprintf("%s (%d %s)", p.Detail, p.Status, p.Title) }
