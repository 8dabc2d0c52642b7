package api

// MaxBatch is the most messages that one request publishes or receives.
const MaxBatch = 1000

// PublishOptions are the query parameters of one publish, and fields of a batch's item.
type PublishOptions struct {
	ID              string    `json:"id,omitempty" doc:"The message_id; random by default."`
	Persistent      *bool     `json:"persistent,omitempty" doc:"Whether it survives a restart; true by default."`
	Mandatory       *bool     `json:"mandatory,omitempty" doc:"Whether a message that no queue takes is an error; true by default."`
	Delay           Duration  `json:"delay,omitempty" doc:"Deliver it no sooner than this from now."`
	At              *Time     `json:"at,omitempty" doc:"Deliver it no sooner than this."`
	TTL             *Duration `json:"ttl,omitempty" doc:"Expire it if it waits this long."`
	Priority        *uint8    `json:"priority,omitempty" maximum:"255"`
	Group           string    `json:"group,omitempty" doc:"The messages of a group are delivered one at a time, in order."`
	ReplyTo         string    `json:"reply_to,omitempty"`
	CorrelationID   string    `json:"correlation_id,omitempty"`
	ContentEncoding string    `json:"content_encoding,omitempty"`
	Type            string    `json:"type,omitempty"`
	AppID           string    `json:"app_id,omitempty"`
	UserID          string    `json:"user_id,omitempty" doc:"It must be the caller's name."`
	Timestamp       *Time     `json:"timestamp,omitempty" doc:"Kept to the second."`
}

// Published answers one publish.
type Published struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate"`
	Routed    *bool  `json:"routed,omitempty" doc:"Present, and false, if no queue took it."`
}

// PublishRequest publishes many messages at once.
type PublishRequest struct {
	Messages []PublishItem `json:"messages" maxItems:"1000"`
}

// PublishItem is one message of a batch. It has a Queue or an Exchange, and at
// most one kind of body.
type PublishItem struct {
	Queue          string  `json:"queue,omitempty"`
	Exchange       string  `json:"exchange,omitempty"`
	Key            string  `json:"key,omitempty" doc:"The routing key, with an exchange."`
	Body           *string `json:"body,omitempty"`
	BodyBase64     []byte  `json:"body_base64,omitempty"`
	ContentType    string  `json:"content_type,omitempty"`
	Headers        Table   `json:"headers,omitempty"`
	IdempotencyKey string  `json:"idempotency_key,omitempty" doc:"As the Idempotency-Key header of a single publish."`
	PublishOptions
}

// PublishResults answers a PublishRequest, in the order of its messages.
type PublishResults struct {
	Results []PublishResult `json:"results"`
}

// PublishResult is what a single publish of that message would have answered.
type PublishResult struct {
	Status    int    `json:"status"`
	ID        string `json:"id,omitempty"`
	Duplicate bool   `json:"duplicate,omitempty"`
	Routed    *bool  `json:"routed,omitempty"`
	Detail    string `json:"detail,omitempty" doc:"Why it was refused."`
}
