package main

import (
	"context"
	"slices"
)

// backlog keeps the lines of a part that is not being shown yet.
type backlog chan []byte

func (b backlog) Write(line []byte) (int, error) {
	b <- slices.Clone(line)
	return len(line), nil
}

// meanwhile starts a part of the story at once, so that its waits overlap the part before. The function that it returns
// shows that part, and follows it to its end.
func (s *stage) meanwhile(part func(*stage)) (show func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	lines := make(backlog, 1000)
	other := &stage{ctx: ctx, cluster: s.cluster, out: lines, bin: s.bin}
	go func() {
		defer close(lines)
		part(other)
	}()
	return func() {
		defer cancel()
		if s.err != nil {
			cancel()
		}
		for line := range lines {
			s.do(func() error {
				_, err := s.out.Write(line)
				return err
			})
		}
		s.do(func() error { return other.err })
	}
}
