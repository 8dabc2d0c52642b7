package api

// JobAccepted answers the submission of a job.
type JobAccepted struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

// Job is a job at one moment.
type Job struct {
	ID       string   `json:"id"`
	State    string   `json:"state" enum:"queued,running,done,failed"`
	Attempt  int      `json:"attempt" doc:"Deliveries so far."`
	Progress *Value   `json:"progress,omitempty" doc:"The x-progress header of the latest reply that had one."`
	Reason   string   `json:"reason,omitempty" doc:"Why it failed."`
	Result   *Message `json:"result,omitempty" doc:"The reply that finished it."`
}
