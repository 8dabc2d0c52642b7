package management

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type verdict struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

// judge returns the status and the start of the body of a health check.
func judge(passed bool, reason string) (int, verdict) {
	if passed {
		return http.StatusOK, verdict{Status: "ok"}
	}
	return http.StatusServiceUnavailable, verdict{"failed", reason}
}

func (c *call) verdict(passed bool, reason string) error {
	status, v := judge(passed, reason)
	return answerWith(c, status, v)
}

// checkServing has little to look at: the API answers only once every vhost has been recovered.
func checkServing(c *call) error {
	select {
	case <-c.broker.Failed():
		return c.verdict(false, "the log has failed, and the broker is about to reopen it")
	default:
		return c.verdict(true, "")
	}
}

// localNodes lists the node that was asked: a follower names itself when it passes a request on.
func (c *call) localNodes() []Node {
	name := cmp.Or(c.R.Header.Get("Warren-Via"), c.options.NodeName)
	return only(c.nodes(), func(n Node) bool { return n.Name == name })
}

func checkAlarms(c *call) error      { return c.judgeAlarms(c.nodes()) }
func checkLocalAlarms(c *call) error { return c.judgeAlarms(c.localNodes()) }

func (c *call) judgeAlarms(nodes []Node) error {
	type alarm struct {
		Node     string `json:"node"`
		Resource string `json:"resource"`
	}
	var list []alarm
	for _, n := range nodes {
		for _, resource := range alarms(n.MemAlarm, n.DiskAlarm) {
			list = append(list, alarm{n.Name, resource})
		}
	}
	status, v := judge(list == nil, "There are alarms in effect")
	return answerWith(c, status, struct {
		verdict
		Alarms []alarm `json:"alarms,omitempty"`
	}{v, list})
}

func checkQuorum(c *call) error {
	// As in RabbitMQ, a lone node passes: there is nothing to wait for before stopping it.
	critical := slices.ContainsFunc(c.localNodes(), func(n Node) bool { return n.QuorumCritical && n.Role != "single" })
	return c.verdict(!critical, "the cluster would lose its majority without this node")
}

func checkDescriptors(c *call) error {
	spent := slices.ContainsFunc(c.localNodes(), func(n Node) bool { return n.FDTotal > 0 && n.FDUsed >= n.FDTotal })
	return c.verdict(!spent, "the node has no file descriptor left")
}

const noListener = "No active listener"

func checkPort(c *call) error {
	port, err := strconv.Atoi(c.name("port"))
	if err != nil {
		return badRequest("the port %.40q is not a number", c.name("port"))
	}
	form := struct {
		verdict
		Port    int   `json:"port,omitempty"`
		Missing int   `json:"missing,omitempty"`
		Ports   []int `json:"ports,omitempty"`
	}{Missing: port}
	for _, l := range c.listeners() {
		form.Ports = append(form.Ports, l.Port)
	}
	status, v := judge(slices.Contains(form.Ports, port), noListener)
	if form.verdict = v; status == http.StatusOK {
		form.Port, form.Missing, form.Ports = port, 0, nil
	}
	return answerWith(c, status, form)
}

func checkProtocols(c *call) error {
	var served, missing []string
	for _, l := range c.listeners() {
		served = append(served, l.Protocol)
	}
	// Clients do not encode the slash in amqp/ssl.
	asked := strings.TrimSuffix(c.name("protocol")+"/"+c.name("variant"), "/")
	for name := range strings.SplitSeq(strings.ToLower(asked), ",") {
		if !slices.Contains(served, protocolName(name)) {
			missing = append(missing, name)
		}
	}
	status, v := judge(missing == nil, noListener)
	return answerWith(c, status, struct {
		verdict
		Protocols []string `json:"protocols,omitempty"`
		Missing   []string `json:"missing,omitempty"`
	}{v, served, missing})
}

var unitDays = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func checkCertificate(c *call) error {
	n, err := strconv.ParseUint(c.name("within"), 10, 16)
	days := unitDays[c.name("unit")]
	if err != nil || days == 0 {
		return badRequest("give a number and days, weeks, months or years")
	}
	if c.options.CertificateExpiry == nil {
		return c.verdict(true, "")
	}
	expiry := c.options.CertificateExpiry()
	return c.verdict(expiry.After(time.Now().AddDate(0, 0, int(n)*days)), "the certificate expires at "+expiry.UTC().Format(time.RFC3339))
}
