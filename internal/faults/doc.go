// Package faults tests a cluster of real warren processes, on Linux. It has no code
// but its tests, which build the command and drive it with amqp091-go.
//
// By default each fault happens once. For a long run of random faults:
//
//	go test ./internal/faults -run RandomFaults -timeout 0 -v -for 10m [-nodes 5] [-seed N]
//
// To print the time to fail over, to catch up and to restart every node in turn:
//
//	go test ./internal/faults -run Measure -timeout 0 -v -measure [-queued N] [-behind BYTES]
package faults
