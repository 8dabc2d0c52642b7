//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

var errNotLinux = errors.New("network namespaces need Linux")

func isolate(cmd *exec.Cmd) { cmd.Err = errNotLinux }

func inNewNamespace(func() error) error { return errNotLinux }

func openDevice(_, _, _ string) (*os.File, error) { return nil, errNotLinux }

func congestionControl(syscall.Conn) (string, error) { return "", errNotLinux }
