//go:build !windows

package client

import "os/exec"

func shell(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

// couldNotRun knows the shell's statuses for "not executable" and "not found".
func couldNotRun(status int) bool { return status == 126 || status == 127 }
