package client

import (
	"os/exec"
	"syscall"
)

func shell(line string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	// cmd.exe does not read the quoting that os/exec would add. With /S it takes off just the outer quotes.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /D /S /C "` + line + `"`}
	return cmd
}

// couldNotRun knows the status that cmd.exe has for "not found", though it often gives 1.
func couldNotRun(status int) bool { return status == 9009 }
