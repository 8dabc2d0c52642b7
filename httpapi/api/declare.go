package api

// QueueRequest declares a durable queue.
type QueueRequest struct {
	Arguments Table     `json:"arguments,omitempty" doc:"Such as x-dead-letter-exchange or x-queue-type."`
	Bindings  []Binding `json:"bindings,omitempty" doc:"Added to those that the queue has."`
}

// Binding has an exchange send a queue its matching messages.
type Binding struct {
	Exchange  string `json:"exchange"`
	Key       string `json:"key,omitempty"`
	Arguments Table  `json:"arguments,omitempty"`
}

// Queue is a queue's state at one moment.
type Queue struct {
	Name      string `json:"name"`
	Ready     int    `json:"ready"`
	Unacked   int    `json:"unacked"`
	Delayed   int    `json:"delayed"`
	Consumers int    `json:"consumers"`
	Arguments Table  `json:"arguments"`
}

// ExchangeRequest declares a durable exchange.
type ExchangeRequest struct {
	Type      string `json:"type,omitempty" doc:"direct (the default), fanout, topic, headers, x-consistent-hash or x-delayed-message."`
	Arguments Table  `json:"arguments,omitempty"`
}

// Exchange describes an exchange.
type Exchange struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Arguments Table  `json:"arguments"`
}

// RedriveRequest moves dead letters out of a queue.
type RedriveRequest struct {
	Limit int    `json:"limit,omitempty" minimum:"0" doc:"The most to move; all by default."`
	To    string `json:"to,omitempty" doc:"A queue to take all ready messages, in place of the queues they died in."`
}

// Redriven answers a RedriveRequest.
type Redriven struct {
	Moved int `json:"moved"`
}
