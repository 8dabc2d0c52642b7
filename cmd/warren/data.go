package main

type dataCommands struct {
	Ready         readyCmd         `cmd:"" help:"Exit with status 0 if this machine's broker can serve clients."`
	Backup        backupCmd        `cmd:"" help:"Save a running broker's messages, definitions and users to a file."`
	Restore       restoreCmd       `cmd:"" help:"Make a data directory from a backup."`
	ResetPassword resetPasswordCmd `cmd:"" help:"Set a password without logging in: on a stopped broker, or a running cluster."`
}
