package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// recovery reads a data directory into a Machine, and changes nothing.
type recovery struct {
	dir     *directory
	machine Machine
	files   *listing
	report  *Report // set during a repair, which notes damage and goes on
	// newMachine is set for a Replica, whose Machine is given only the checkpoint.
	newMachine func() Machine
	member     bool // the directory is a cluster node's
	keepTemps  bool // they belong to snapshots that are being received

	base       *checkpoint
	usable     []checkpointFile // up to the one that base came from
	unreadable []checkpointFile
	replay     replay
	segments   []*segment // all that hold bodies, in order of id
	leftovers  []*segment // those that a clean-up or a torn write left behind
	state      []byte     // the Machine's checkpoint, once taken
}

func (r *recovery) replicated() bool { return r.newMachine != nil }

// damage stops a start-up, and is noted by a repair.
func (r *recovery) damage(name string, off int64, format string, args ...any) error {
	problem := fmt.Errorf(format, args...)
	if r.report != nil {
		r.report.Damage = append(r.report.Damage, Damage{File: name, Offset: off, Problem: problem.Error()})
		return nil
	}
	return r.refusal(name, off, problem, ", and `warren repair` can salvage the rest")
}

func (r *recovery) refusal(name string, off int64, problem error, advice string) error {
	if r.member { // a repair would drop entries that the cluster counts on it for
		advice = ""
	}
	return fmt.Errorf("%w: %s at offset %d: %w; nothing was changed%s", ErrCorrupt, r.dir.path(name), off, problem, advice)
}

func (r *recovery) run() error {
	var readable bool
	var err error
	if r.files.hasFormat {
		readable, err = checkFormat(r.dir)
	}
	if err == nil && !readable {
		err = r.damage(formatName, 0, "the format version is missing or unreadable")
	}
	if err != nil {
		return err
	}
	if err := r.loadCheckpoint(); err != nil {
		return err
	}
	r.replay = replay{recovery: r}
	if err := r.replay.run(); err != nil {
		return err
	}
	return r.assemble()
}

func (r *recovery) loadCheckpoint() error {
	for i, file := range slices.Backward(r.files.checkpoints) {
		data, err := r.dir.readFile(file.name())
		if err != nil {
			return err
		}
		c, ok := decodeCheckpoint(data)
		switch {
		case !ok || c.index != file.index || c.at.segment != file.segment:
			r.unreadable = append(r.unreadable, file)
		case r.base == nil:
			r.base, r.usable = c, r.files.checkpoints[:i+1]
		}
		if r.base != nil && r.report == nil {
			break
		}
	}
	if r.base == nil || r.report != nil {
		for _, file := range r.unreadable {
			if err := r.damage(file.name(), 0, "the checkpoint fails its checksum"); err != nil {
				return err
			}
		}
	}
	if r.base == nil {
		r.base = &checkpoint{progress: progress{nextBody: 1}}
		return r.damage("*"+extCheckpoint, 0, "there is no checkpoint to start from")
	}
	if len(r.base.records) == 0 {
		return nil
	}
	if err := r.machine.Apply(r.base.records); err != nil {
		// The Machine is no longer empty, so not even a repair can try the other one.
		return r.refusal(r.usable[len(r.usable)-1].name(), int64(checkpointHeadBytes+len(r.base.rows)*rowBytes), err,
			"; to go back to the checkpoint before it, move this one away and run `warren repair`")
	}
	return nil
}

// checkpointRecords returns the recovered state.
func (r *recovery) checkpointRecords() []byte {
	if r.state == nil {
		r.state = r.machine.Checkpoint()
	}
	return r.state
}

// assemble works out which files hold bodies, and that none is missing.
func (r *recovery) assemble() error {
	var missing []row
	all := slices.Clone(r.files.packs)
	for _, row := range r.base.rows[:max(0, len(r.base.rows)-1)] {
		seg := cmp.Or(numbered(r.files.segments, row.number), numbered(r.files.packs, row.number))
		switch {
		case seg != nil:
			row.restore(seg)
			if !seg.packed {
				all = append(all, seg)
			}
		case row.needed:
			missing = append(missing, row)
		}
	}
	r.segments = append(supersede(all), r.replay.chain...)
	kept := make(map[*segment]bool, len(r.segments))
	for _, seg := range r.segments {
		kept[seg] = true
	}
	r.leftovers = slices.DeleteFunc(slices.Concat(r.files.segments, r.files.packs), func(s *segment) bool { return kept[s] })

	missing = slices.DeleteFunc(missing, func(m row) bool {
		i := holder(r.segments, m.first)
		return i >= 0 && r.segments[i].number > m.number
	})
	if len(missing) == 0 {
		return nil
	}
	// A clean-up since the checkpoint may have dropped them, if their bodies are dead by now.
	if r.replicated() {
		return r.rehearse()
	}
	live := make([]bool, len(missing))
	err := r.machine.Bodies(r.checkpointRecords(), func(id BodyID) {
		i, _ := slices.BinarySearchFunc(missing, id+1, func(m row, id BodyID) int { return cmp.Compare(m.end, id) })
		if i < len(missing) && id >= missing[i].first {
			live[i] = true
		}
	})
	for i, m := range missing {
		if live[i] && err == nil {
			err = r.damage(fileName("-*", m.number), 0, "the file with bodies %d to %d is missing", m.first, m.end-1)
		}
	}
	return err
}

// rehearse recovers as a single node would, into a Machine that is thrown away.
func (r *recovery) rehearse() error {
	files, err := r.dir.list()
	if err != nil {
		return err
	}
	return (&recovery{dir: r.dir, machine: r.newMachine(), files: files, member: true}).run()
}

// supersede sorts files by id, and leaves out those that a later pack stands for.
func supersede(all []*segment) []*segment {
	slices.SortFunc(all, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(min(a.end-a.first, 1), min(b.end-b.first, 1)), cmp.Compare(a.number, b.number))
	})
	var kept []*segment
	for _, seg := range all {
		overlaps := func() bool { return len(kept) > 0 && seg.first < kept[len(kept)-1].end }
		for overlaps() && seg.packed && kept[len(kept)-1].number < seg.number {
			kept = kept[:len(kept)-1]
		}
		if !overlaps() {
			kept = append(kept, seg)
		}
	}
	return kept
}

// recover loads the directory, makes what it found durable, and builds the log's parts.
func (s *store) recover(r *recovery) error {
	files, err := s.dir.list()
	if err == nil && files.unused() {
		if err = restart(s.dir, &checkpoint{progress: progress{nextBody: 1}}); err == nil {
			files, err = s.dir.list()
		}
	}
	if err != nil {
		return err
	}
	r.dir, r.files = s.dir, files
	if err := r.run(); err != nil {
		return err
	}
	// Names and bytes that a killed process left may be only in the page cache.
	if err := errors.Join(s.dir.sync(), r.replay.rewriteUnsynced()); err != nil {
		return err
	}

	last := r.segments[len(r.segments)-1]
	s.catalog = newCatalog(s.dir, r.segments)
	s.space = newSpace(&s.opts, s.dir, s.catalog, files)
	s.keeper = newKeeper(s, r.usable[max(0, len(r.usable)-2):])
	applied := state{progress: r.base.progress, at: r.base.at}
	if !r.replicated() {
		r.replay.settled = r.replay.nextBody // no record can come for them now
		applied.progress, applied.at, applied.volume = r.replay.progress, position{last.number, last.used}, r.replay.volume
	}
	s.applier = newApplier(s, r.machine, applied)
	file, err := s.dir.open(last.name())
	if err != nil {
		return err
	}
	s.tail = &tail{store: s, progress: r.replay.progress, synced: r.replay.index}
	s.tail.enter(last, file)
	if err = s.tail.trim(); err == nil {
		err = s.tidy(r)
	}
	if err == nil {
		_, err = s.space.look()
		s.space.changed.Store(false)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if r.replay.torn {
		s.opts.Logger.Info("trimmed a write that was cut short", "file", s.dir.path(last.name()), "offset", last.used)
	}
	return nil
}

// tidy clears away what recovery found no use for.
func (s *store) tidy(r *recovery) (err error) {
	for _, file := range r.unreadable {
		aside := s.dir.asideName(file.name())
		s.opts.Logger.Warn("a checkpoint is damaged; recovered all from the one before it", "kept_as", s.dir.path(aside))
		err = errors.Join(err, s.dir.rename(file.name(), aside))
	}
	for _, file := range r.usable[:max(0, len(r.usable)-2)] {
		err = errors.Join(err, s.dir.remove(file.name()))
	}
	if !r.keepTemps {
		err = errors.Join(err, s.dir.removeAll(r.files.temps))
	}
	for _, seg := range r.leftovers {
		err = errors.Join(err, s.space.recycle(seg))
	}
	return err
}
