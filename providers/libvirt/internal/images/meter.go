package images

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	tellEvery  = 5 * time.Second
	stallLimit = 2 * time.Minute
)

// A meter is a reader that tells how far it is, and that ends with its context.
type meter struct {
	io.Reader
	ctx  context.Context
	tell func(string)
	what string
	// total is negative when it is unknown.
	done, total int64
	told        time.Time
	// stall, if set, is put off by each read.
	stall *time.Timer
}

func (l *Library) meter(ctx context.Context, what string, content io.Reader, total int64) *meter {
	return &meter{Reader: content, ctx: ctx, tell: l.Progress, what: what, total: total}
}

func (m *meter) Read(p []byte) (int, error) {
	if m.tell != nil && time.Since(m.told) >= tellEvery {
		m.told = time.Now()
		if m.total < 0 {
			m.tell(fmt.Sprintf("%s: %d MiB", m.what, m.done>>20))
		} else {
			m.tell(fmt.Sprintf("%s: %d of %d MiB", m.what, m.done>>20, m.total>>20))
		}
	}
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	if m.stall != nil {
		m.stall.Reset(stallLimit)
	}
	n, err := m.Reader.Read(p)
	m.done += int64(n)
	return n, err
}
