package management

import (
	"strconv"

	"github.com/warrenmq/warren/core"
	"github.com/warrenmq/warren/httpapi/api"
)

type channelForm struct {
	Name           string `json:"name"`
	Number         int    `json:"number"`
	User           string `json:"user"`
	VHost          string `json:"vhost"`
	Node           string `json:"node"`
	State          string `json:"state"`
	Confirm        bool   `json:"confirm"`
	Transactional  bool   `json:"transactional"`
	Prefetch       int    `json:"prefetch_count"`
	SharedPrefetch int    `json:"global_prefetch_count"`
	Consumers      int    `json:"consumer_count"`
	Unacked        int    `json:"messages_unacknowledged"`
	Connection     struct {
		Name string `json:"name"`
		peer
	} `json:"connection_details"`
	Stats messageStats `json:"message_stats"`
}

func channelName(connection string, number int) string {
	return connection + " (" + strconv.Itoa(number) + ")"
}

func nameOfChannel(s core.ChannelStatus) string { return channelName(s.Connection, s.Number) }

func (c *call) showChannel(s core.ChannelStatus) channelForm {
	form := channelForm{
		Name: nameOfChannel(s), Number: s.Number, User: s.User, VHost: s.VHost, Node: c.options.NodeName, State: "running",
		Confirm: s.Confirm, Transactional: s.Transactional, Prefetch: s.Prefetch, SharedPrefetch: s.SharedPrefetch,
		Consumers: s.Consumers, Unacked: s.Unacked, Stats: showStats(&s.Traffic),
	}
	form.Connection.Name, form.Connection.peer = s.Connection, showPeer(s.Remote)
	return form
}

func (c *call) sendChannels(vhost string, keep func(core.ChannelStatus) bool) error {
	search := func(s core.ChannelStatus) string { return nameOfChannel(s) + "\n" + s.User }
	return listing[core.ChannelStatus, channelForm]{name: nameOfChannel, search: search, show: c.showChannel}.send(c, only(c.broker.Channels(vhost), keep))
}

func listChannels(c *call) error {
	return c.sendChannels(c.vhost, func(s core.ChannelStatus) bool { return c.owns(s.User) })
}

func listChannelsOf(c *call) error {
	conn, err := c.connection()
	if err != nil {
		return err
	}
	return c.sendChannels(conn.VHost, func(s core.ChannelStatus) bool { return s.Connection == conn.Name })
}

func getChannel(c *call) error {
	name := c.name("channel")
	s, ok := first(c.broker.Channels(""), func(s core.ChannelStatus) bool { return nameOfChannel(s) == name })
	if !ok {
		return errNotFound
	} else if !c.owns(s.User) {
		return errNotOwner
	}
	details := []consumerForm{}
	for _, consumer := range c.broker.Consumers(s.VHost) {
		if consumer.Connection == s.Connection && consumer.Channel == s.Number {
			details = append(details, c.showConsumer(consumer))
		}
	}
	return answer(c, struct {
		channelForm
		ConsumerDetails []consumerForm `json:"consumer_details"`
	}{c.showChannel(s), details})
}

type consumerForm struct {
	Tag   string `json:"consumer_tag"`
	Queue struct {
		Name  string `json:"name"`
		VHost string `json:"vhost"`
	} `json:"queue"`
	AckRequired bool           `json:"ack_required"`
	Exclusive   bool           `json:"exclusive"`
	Active      bool           `json:"active"`
	Activity    string         `json:"activity_status"`
	Prefetch    int            `json:"prefetch_count"`
	Unacked     int            `json:"messages_unacknowledged"`
	Arguments   api.Table      `json:"arguments"`
	Channel     channelDetails `json:"channel_details"`
}

type channelDetails struct {
	Name       string `json:"name"`
	Connection string `json:"connection_name"`
	Number     int    `json:"number"`
	User       string `json:"user"`
	Node       string `json:"node"`
	peer
}

func (c *call) showConsumer(s core.ConsumerStatus) consumerForm {
	form := consumerForm{
		Tag: s.Tag, AckRequired: !s.NoAck, Exclusive: s.Exclusive, Active: s.Active, Activity: "up",
		Prefetch: s.Prefetch, Unacked: s.Unacked, Arguments: api.Table(s.Args),
		Channel: channelDetails{Connection: s.Connection, Number: s.Channel, User: s.User, Node: c.options.NodeName, peer: showPeer(s.Remote)},
	}
	form.Queue.Name, form.Queue.VHost = s.Queue, s.VHost
	if s.Connection != "" {
		form.Channel.Name = channelName(s.Connection, s.Channel)
	}
	if !s.Active {
		form.Activity = "waiting"
	} else if s.SingleActive {
		form.Activity = "single_active"
	}
	return form
}

func listConsumers(c *call) error {
	queue := func(s core.ConsumerStatus) string { return s.Queue }
	search := func(s core.ConsumerStatus) string {
		return s.Queue + "\n" + s.Tag + "\n" + s.Connection + "\n" + s.User
	}
	return listing[core.ConsumerStatus, consumerForm]{name: queue, search: search, show: c.showConsumer}.send(c, visible(c, c.broker.Consumers))
}
