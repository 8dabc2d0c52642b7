package api

// WebhookRequest has a queue's messages posted to a URL.
type WebhookRequest struct {
	Queue       string   `json:"queue"`
	URL         string   `json:"url"`
	Concurrency int      `json:"concurrency,omitempty" doc:"The most requests at once."`
	Timeout     Duration `json:"timeout,omitempty" doc:"For each request."`
	// Without it a webhook that is replaced keeps its secret, so that a PUT can be repeated.
	RotateSecret bool `json:"rotate_secret,omitempty" doc:"Give an existing webhook a new secret."`
}

// WebhookSecret answers a WebhookRequest.
type WebhookSecret struct {
	Secret string `json:"secret" doc:"Verifies the signatures, as Standard Webhooks specifies."`
}
