package main

import (
	"io/fs"
	"os"

	"github.com/warrenmq/warren"
)

// warnContainerUser names what would otherwise go wrong unnoticed after RabbitMQ's
// image is swapped for warren's. root is the file system from "/".
func warnContainerUser(config warren.Config, root fs.FS) {
	if os.Getenv("container") == "" { // the image sets it
		return
	}
	// Many clients hide the reason that a refusal gives.
	if config.DefaultUser == "guest" && len(config.AllowGuest) == 0 && config.Definitions == "" {
		config.Logger.Warn("guest cannot log in from other containers or through a published port: " +
			"before the first start set WARREN_DEFAULT_USER and WARREN_DEFAULT_PASS to another user, or set WARREN_ALLOW_GUEST to the containers' network")
	}
	if _, err := fs.Stat(root, "var/lib/rabbitmq"); err == nil {
		config.Logger.Warn("the volume at /var/lib/rabbitmq is not used: mount one at the data directory, or messages will not outlive this container",
			"data_dir", config.DataDir)
	}
	if _, err := fs.Stat(root, "etc/rabbitmq"); err == nil {
		config.Logger.Warn("the settings in /etc/rabbitmq are not read: use WARREN_* variables, and WARREN_DEFINITIONS for a definitions file")
	}
}
