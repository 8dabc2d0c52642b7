package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/warrenmq/warren/core/store/vfs"
)

// idGap is skipped after a repair, since lost batches may have used any ids.
const idGap = 1 << 40

// MemberFile is where a cluster's node keeps its own state, beside the log.
const MemberFile = "cluster"

// Repair salvages a directory that Open refuses, and checks every live body. It
// keeps a copy of each damaged file, applies every intact batch to m, which must
// be empty, and starts the log afresh from the result. So m should put up with
// records whose forerunners were lost; a batch that it refuses counts as lost.
//
// A directory that is healthy, or has only damaged bodies, is left as it is. One
// that has a MemberFile is refused, since its log must agree with other nodes'.
func Repair(opts Options, m Machine) (report Report, err error) {
	if opts, err = opts.withDefaults(); err != nil {
		return report, err
	}
	entries, err := opts.FS.List(opts.Dir)
	if err != nil {
		return report, fmt.Errorf("read the data directory: %w", err)
	}
	if slices.ContainsFunc(entries, func(e vfs.Entry) bool { return e.Name == MemberFile }) {
		return report, fmt.Errorf("%s belongs to a node of a cluster, which a repair would set at odds with the others: empty it, and the node copies their data", opts.Dir)
	}
	dir, err := lockDirectory(opts)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, dir.lock.Close()) }()
	files, err := dir.list()
	if err != nil {
		return report, err
	}
	if files.unused() {
		return report, fmt.Errorf("%s holds no warren data", opts.Dir)
	}
	r := &recovery{dir: dir, machine: m, files: files, report: &report}
	if err := r.run(); err != nil {
		return report, err
	}
	if len(report.Damage) == 0 {
		err = r.checkBodies() // it adds to report
		return report, err
	}
	for _, step := range []func() error{r.survey, r.checkBodies, r.setAside, r.replay.rewriteUnsynced, r.startAfresh} {
		if err := step(); err != nil {
			return report, err
		}
	}
	return report, nil
}

// survey finds which bodies each segment holds by reading it, since the frames
// and checkpoints that would say so may be lost.
func (r *recovery) survey() error {
	all := slices.Clone(r.files.packs)
	for _, seg := range r.files.segments {
		seg.first, seg.end, seg.used, seg.largest, seg.liveBodies = 0, 0, 0, unknownSize, 0
		err := r.dir.with(seg.name(), func(f vfs.File) error {
			return newScanner(f, seg.salt, seg.size).each(func(it item) error {
				if it.isFrame() || it.id() < seg.end-min(seg.end, 1) {
					return nil
				}
				if seg.end == 0 {
					seg.first = it.id()
				}
				seg.end, seg.used = it.id()+1, min(it.end(), seg.size)
				return nil
			})
		})
		if err != nil {
			return err
		}
		if seg.end > 0 {
			all = append(all, seg)
		}
	}
	r.segments = supersede(all)
	return nil
}

func (r *recovery) checkBodies() error {
	var live []BodyID
	if err := r.machine.Bodies(r.checkpointRecords(), func(id BodyID) { live = append(live, id) }); err != nil {
		return err
	}
	slices.Sort(live)
	reader := Reader{catalog: newCatalog(r.dir, r.segments)}
	defer reader.catalog.close()
	defer reader.Release()
	for _, id := range slices.Compact(live) {
		switch _, err := reader.Read(id); {
		case errors.Is(err, ErrDamaged), errors.Is(err, ErrGone):
			r.report.LostBodies = append(r.report.LostBodies, id)
		case err != nil:
			return err
		}
	}
	return nil
}

// setAside copies rather than moves, as the file's intact bodies stay in use.
func (r *recovery) setAside() error {
	done := map[string]bool{}
	for _, d := range r.report.Damage {
		if _, fields := parseName(d.File); done[d.File] || fields == nil && d.File != formatName {
			continue // a pattern, which stands for a missing file
		}
		done[d.File] = true
		aside := r.dir.asideName(d.File)
		err := r.dir.with(d.File, func(src vfs.File) error {
			return r.dir.publish(aside, func(dst vfs.File) error {
				_, err := io.Copy(io.NewOffsetWriter(dst, 0), io.NewSectionReader(src, 0, 1<<62))
				return err
			})
		})
		if err == nil {
			r.report.SetAside = append(r.report.SetAside, aside)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// startAfresh checkpoints the salvaged state, so that nothing damaged is replayed again.
func (r *recovery) startAfresh() error {
	c := &checkpoint{progress: r.replay.progress, records: r.checkpointRecords()}
	for _, seg := range r.segments {
		c.rows = append(c.rows, rowOf(seg, true))
		c.nextBody = max(c.nextBody, seg.end)
	}
	c.nextBody += idGap
	err := restart(r.dir, c)
	for _, old := range r.files.checkpoints {
		if err == nil {
			err = r.dir.remove(old.name())
		}
	}
	return err
}
