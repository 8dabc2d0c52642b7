// Command soak keeps a real warren process under a mixed load, on Linux: every protocol,
// the queue features, churn, management calls, backlogs, restarts and kill -9. No confirmed
// message may be lost. Whenever the load has stopped and cleaned up, the broker's memory,
// goroutines, descriptors and disk must return to about what they were at its first start.
//
//	go run ./internal/soak -for 30m [-binary WARREN]
//
// The package's tests abuse a process under --memory-limit 256MiB. It must stay up, stay
// inside the limit, and serve a fresh client afterwards. A few quick abuses run by default.
// For all of them, with abusers that stay long enough to be shed:
//
//	go test ./internal/soak -timeout 0 -v -all -hold 15s
package main
