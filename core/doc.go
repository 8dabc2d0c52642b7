// Package core is the broker without its protocols: vhosts, users, exchanges,
// queues and sessions. It knows no socket, frame or reply code.
//
// A front end logs in to get a [Connection], makes an [Output] for each byte
// stream, and opens a [Session] on it for each channel. One goroutine at a time
// drives an output's sessions and calls [Output.Flush] when it runs out of
// input; one goroutine at a time calls [Output.Pull] to collect what is to be
// sent. Different outputs, even of one connection, run concurrently.
//
// The core only appends to the log and watches its commit mark. Whatever
// promises safety to a client waits for that mark.
//
// Locks are taken in this order:
//
//	Broker.planning, vhost.editing (several only under Broker.planning), Broker.mu,
//	    vhost.mu (several only under Broker.mu) or memos.mu, queue.mu (several in order of id), the log, jobs.mu
//	Session.mu, then Output.mu or the log
//
// No lock is taken under a meter's, a sharedLimit's or clientNames'.
// A session's lock is never held together with a queue's. What one owes the
// other is noted in a work value and done after unlocking. No I/O happens, and
// no front end is called, under any of them.
package core
