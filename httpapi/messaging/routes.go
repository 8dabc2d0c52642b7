package messaging

import "net/http"

func routes() []*route {
	const (
		get, put, post, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete

		queue    = "/v1/queues/{queue}"
		exchange = "/v1/exchanges/{exchange}"
		webhook  = "/v1/webhooks/{name}"
		job      = "/v1/jobs/{id}"
	)
	created := []int{http.StatusCreated, http.StatusOK}
	accepted := []int{http.StatusAccepted, http.StatusOK}
	deleted := []int{http.StatusNoContent}
	return []*route{
		handle(route{method: put, path: queue, id: "declareQueue", statuses: created,
			summary: "Create a durable queue, or check that it is there"}, declareQueue),
		handle(route{method: get, path: queue, id: "inspectQueue",
			summary: "Count a queue's messages and consumers"}, inspectQueue),
		handle(route{method: del, path: queue, id: "deleteQueue", statuses: deleted,
			summary: "Delete a queue and its messages"}, deleteQueue),
		handle(route{method: put, path: exchange, id: "declareExchange", statuses: created,
			summary: "Create a durable exchange, or check that it is there"}, declareExchange),
		handle(route{method: del, path: exchange, id: "deleteExchange", statuses: deleted,
			summary: "Delete an exchange and its bindings"}, deleteExchange),

		handle(route{method: post, path: queue + "/messages", id: "publishToQueue", statuses: created, carries: oneMessage,
			summary: "Publish the request's body to a queue"}, publishToQueue),
		handle(route{method: post, path: exchange + "/messages", id: "publishToExchange", statuses: created, carries: oneMessage,
			summary: "Publish the request's body to an exchange"}, publishToExchange),
		handle(route{method: post, path: "/v1/publish", id: "publishBatch", carries: manyMessages,
			summary: "Publish up to 1,000 messages"}, publishBatch),

		handle(route{method: post, path: queue + "/receive", id: "receive",
			summary: "Lease messages, waiting for the first if asked to"}, receive),
		handle(route{method: post, path: queue + "/settle", id: "settle",
			summary: "End or extend leases"}, settle),
		handle(route{method: get, path: queue + "/events", id: "queueEvents", events: true,
			summary: "Have a queue's messages leased and pushed"}, queueEvents),
		handle(route{method: get, path: exchange + "/events", id: "exchangeEvents", events: true,
			summary: "Have an exchange's messages pushed, with nothing to declare or settle"}, exchangeEvents),
		handle(route{method: put, path: webhook, id: "putWebhook",
			summary: "Have a queue's messages posted to a URL"}, putWebhook),
		handle(route{method: get, path: "/v1/webhooks", id: "listWebhooks",
			summary: "List the webhooks that the caller could replace"}, listWebhooks),
		handle(route{method: get, path: webhook, id: "getWebhook",
			summary: "Get a webhook's settings and recent failures"}, getWebhook),
		handle(route{method: del, path: webhook, id: "deleteWebhook", statuses: deleted,
			summary: "Stop and remove a webhook"}, deleteWebhook),

		handle(route{method: post, path: queue + "/jobs", id: "submitJob", statuses: accepted, carries: oneMessage,
			summary: "Publish a request whose result can be fetched later"}, submitJob),
		handle(route{method: get, path: job, id: "getJob",
			summary: "Get a job's state, waiting for a final one if asked to"}, getJob),
		handle(route{method: get, path: job + "/events", id: "jobEvents", events: true,
			summary: "Have each change of a job pushed"}, jobEvents),

		handle(route{method: get, path: queue + "/messages", id: "browse",
			summary: "Look at a queue's messages, changing nothing"}, browse),
		handle(route{method: post, path: queue + "/redrive", id: "redrive",
			summary: "Move dead letters back to the queues they died in"}, redrive),

		handle(route{method: post, path: "/v1/tokens", id: "makeToken",
			summary: "Make a token that allows only some targets"}, makeToken),
		handle(route{method: get, path: "/v1/openapi.json", id: "describe", public: true,
			summary: "Get this document"}, openAPI),
	}
}
