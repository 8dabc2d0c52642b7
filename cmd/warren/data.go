package main

type dataCommands struct {
	Ready readyCmd `cmd:"" help:"Exit with status 0 if this machine's broker can serve clients."`
}
