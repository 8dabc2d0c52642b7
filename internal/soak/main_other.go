//go:build !linux

package main

import "log"

func main() { log.Fatal("soak reads the broker's figures from /proc, so it needs Linux") }
