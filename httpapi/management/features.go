package management

type featureFlag struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	DocURL      string `json:"doc_url"`
	State       string `json:"state"`
	Stability   string `json:"stability"`
	ProvidedBy  string `json:"provided_by"`
}

func enabled(name, description string) featureFlag {
	return featureFlag{Name: name, Description: description, State: "enabled", Stability: "required", ProvidedBy: "warren"}
}

// featureFlags are those of RabbitMQ's that name something that warren does. All are always on.
var featureFlags = []featureFlag{
	enabled("detailed_queues_endpoint", "GET /api/queues/detailed"),
	enabled("drop_unroutable_metric", "Dropped unroutable messages are counted"),
	enabled("empty_basic_get_metric", "Gets that find nothing are counted"),
	enabled("implicit_default_bindings", "Every queue is bound to the default exchange"),
	enabled("quorum_queue", "Queues of type quorum"),
	enabled("stream_queue", "Queues of type stream"),
	enabled("virtual_host_metadata", "A vhost has a description and tags"),
}

func enableFeatureFlag(c *call) error {
	if _, ok := first(featureFlags, func(f featureFlag) bool { return f.Name == c.name("name") }); !ok {
		return badRequest("warren has no feature flag %.60q", c.name("name"))
	}
	return c.done(nil)
}
