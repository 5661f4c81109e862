package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxShards = 100_000

// key stands for a task's id, so that a long id costs no more memory than a short one.
type key [16]byte

func keyOf(id string) key {
	sum := sha256.Sum256([]byte(id))
	return key(sum[:len(key{})])
}

// Shard is one of Count parts of a task file, counted from 0. The zero Shard is the whole file.
type Shard struct{ Index, Count int }

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	switch {
	case indexErr != nil || countErr != nil || count < 1 || count > maxShards:
		return Shard{}, fmt.Errorf("it must be I/N, such as 0/4, with N from 1 to %d", maxShards)
	case index < 0 || index >= count:
		return Shard{}, errors.New("shards count from 0, so the last is " + Shard{count - 1, count}.String())
	}
	return Shard{index, count}, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// span returns the shard's part of the numbers below 2³², from first up to but without end.
func (s Shard) span() (first, end int64) {
	index, count := int64(s.Index), int64(max(s.Count, 1))
	return index << 32 / count, (index + 1) << 32 / count
}

// has depends on the id alone, so processes agree whatever the order of their lines.
func (s Shard) has(id key) bool {
	first, end := s.span()
	place := int64(binary.BigEndian.Uint32(id[:]))
	return first <= place && place < end
}
