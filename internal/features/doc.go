// Package features holds only tests: what queues promise, as a stock AMQP client
// sees it. The broker runs on a file system in memory and on a fake clock, so a
// test can cut the power or wait a day, and times are exact.
package features
