package management

type nodeForm struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Running       bool     `json:"running"`
	Drained       bool     `json:"being_drained"`
	Role          string   `json:"role"`
	Address       string   `json:"address"`
	Version       string   `json:"warren_version"`
	Lag           uint64   `json:"lag"`
	Uptime        int64    `json:"uptime"`
	MemUsed       int64    `json:"mem_used"`
	MemLimit      int64    `json:"mem_limit"`
	MemAlarm      bool     `json:"mem_alarm"`
	DiskFree      int64    `json:"disk_free"`
	DiskFreeLimit int64    `json:"disk_free_limit"`
	DiskAlarm     bool     `json:"disk_free_alarm"`
	FDUsed        int      `json:"fd_used"`
	FDTotal       int      `json:"fd_total"`
	Processors    int      `json:"processors"`
	Partitions    []string `json:"partitions"`
	Plugins       []string `json:"enabled_plugins"`
}

func showNode(n Node) nodeForm {
	return nodeForm{
		Name: n.Name, Type: "disc", Running: n.Running, Role: n.Role, Address: n.Addr, Version: n.Version, Lag: n.Lag, Uptime: n.Uptime.Milliseconds(),
		MemUsed: n.MemUsed, MemLimit: n.MemLimit, MemAlarm: n.MemAlarm, DiskFree: n.DiskFree, DiskFreeLimit: n.DiskFreeLimit, DiskAlarm: n.DiskAlarm,
		FDUsed: n.FDUsed, FDTotal: n.FDTotal, Processors: n.Processors, Partitions: []string{}, Plugins: []string{},
	}
}

func (c *call) nodes() []Node { return c.options.Nodes(c.R.Context()) }

func listNodes(c *call) error {
	return listing[Node, nodeForm]{name: func(n Node) string { return n.Name }, show: showNode}.send(c, c.nodes())
}

func getNode(c *call) error {
	n, ok := first(c.nodes(), func(n Node) bool { return n.Name == c.name("node") })
	if !ok {
		return errNotFound
	}
	return answer(c, showNode(n))
}
