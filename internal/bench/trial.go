package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// trial is a step in progress. Its first failure ends its context, which closes its connections.
type trial struct {
	scenario
	opts   *Options
	target *Target
	ctx    context.Context
	fail   context.CancelCauseFunc

	readers  sync.WaitGroup
	reads    atomic.Uint64 // signs of life
	verified atomic.Int64  // deliveries, or confirms while a backlog fills
	owned    topology
	result   result
}

// result is what one trial measured.
type result struct {
	figures []figure
	notes   []string
}

// unsupported says why a broker cannot run a scenario, which is no failure.
type unsupported string

func (u unsupported) Error() string { return string(u) }

func runTrial(ctx context.Context, opts *Options, s step, progress *progress) (result, error) {
	t := &trial{scenario: s.scenario, opts: opts, target: s.target}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { t.watch(progress) })

	err := t.run(t)
	if reason, ok := errors.AsType[unsupported](err); ok {
		t.note("%s is left out, since %s", t.name, reason)
		err = nil
	}
	// What ended the trial says more than the closed socket that followed from it.
	if cause := context.Cause(t.ctx); cause != nil && !errors.Is(err, cause) {
		err = cause
	}
	t.fail(nil)
	t.readers.Wait()
	watcher.Wait()
	return t.result, errors.Join(err, t.cleanUp())
}

// watch reports progress, and fails the trial if the broker goes quiet.
func (t *trial) watch(progress *progress) {
	ticker := time.NewTicker(min(time.Second, t.opts.Patience))
	defer ticker.Stop()
	reads, since := t.reads.Load(), time.Now()
	for {
		select {
		case <-t.ctx.Done():
			return
		case now := <-ticker.C:
			progress.update(t.verified.Load())
			if n := t.reads.Load(); n != reads {
				reads, since = n, now
			} else if now.Sub(since) >= t.opts.Patience {
				t.fail(fmt.Errorf("the broker sent nothing for %v: it lost messages, or a memory or disk alarm holds publishers", t.opts.Patience))
			}
		}
	}
}

func (t *trial) dial() (*conn, error) {
	if t.viaFollower {
		return dial(t.ctx, &t.target.nodes[0], t.opts, &t.reads)
	}
	return dial(t.ctx, t.target, t.opts, &t.reads)
}

// read runs the loop that reads c, until the broker answers the goodbye that hangUp sends.
func (t *trial) read(c *conn, loop func() error) {
	t.readers.Go(func() {
		defer c.drop()
		if err := loop(); !errors.Is(err, errClosed) {
			t.fail(err)
		}
	})
}

// hangUp closes the connections being read. Anything that still arrives on them is checked.
func (t *trial) hangUp(conns ...*conn) error {
	for _, c := range conns {
		if err := c.write(c.goodbye); err != nil {
			t.fail(err)
		}
	}
	t.readers.Wait()
	return context.Cause(t.ctx)
}

// parallel runs work n times at once, and fails the trial on the first error.
func (t *trial) parallel(n int, work func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if errs[i] = work(i); errs[i] != nil {
				t.fail(errs[i])
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// each does n pieces of work on a few goroutines.
func (t *trial) each(n int, do func(i int) error) error {
	const workers = 8
	return t.parallel(workers, func(worker int) (err error) {
		for i := worker; i < n && err == nil; i += workers {
			err = do(i)
		}
		return err
	})
}

// span is the cost of some work.
type span struct {
	messages                    int64
	elapsed, brokerCPU, loadCPU time.Duration
}

func (t *trial) measure(work func() error) (span, error) {
	load := self()
	brokerBefore, err1 := t.target.cpu()
	loadBefore, err2 := load.cpu()
	verified, start := t.verified.Load(), time.Now()
	if err := work(); err != nil {
		return span{}, err
	}
	elapsed := max(time.Since(start), 1)
	brokerAfter, err3 := t.target.cpu()
	loadAfter, err4 := load.cpu()
	s := span{t.verified.Load() - verified, elapsed, brokerAfter - brokerBefore, loadAfter - loadBefore}
	return s, cmp.Or(err1, err2, err3, err4)
}

func (t *trial) record(m metric, value float64) {
	t.result.figures = append(t.result.figures, figure{m, value})
}

func (t *trial) note(format string, args ...any) {
	t.result.notes = append(t.result.notes, t.target.Name+": "+fmt.Sprintf(format, args...))
}

func (t *trial) recordRate(name, unit string, s span) {
	t.record(metric{Name: name, Unit: unit}, float64(s.messages)/s.elapsed.Seconds())
}

func (t *trial) recordCPU(unit string, s span) {
	each := func(name string, cpu time.Duration) {
		const fewestTicks = 5
		if cpu >= fewestTicks*cpuTick {
			t.record(metric{name, unit, true}, micros(cpu)/float64(s.messages))
		} else if name == brokerCPU && t.target.process != nil {
			t.note("a run of %s was too short to read the broker's CPU time", t.name)
		}
	}
	each(brokerCPU, s.brokerCPU)
	each(loadCPU, s.loadCPU)
}

// recordTimes records percentiles, of which the 100th is the maximum. It sorts times.
func (t *trial) recordTimes(prefix string, times []time.Duration, percents ...int) {
	slices.Sort(times)
	for _, percent := range percents {
		name := fmt.Sprint("p", percent)
		if percent == 100 {
			name = "max"
		}
		t.record(metric{prefix + name, "µs", true}, micros(percentile(times, float64(percent))))
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
