//go:build !linux

package vfs

import "errors"

func (osFile) allocate(_, _ int64) error { return errors.ErrUnsupported }
