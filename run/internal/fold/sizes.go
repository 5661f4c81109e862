package fold

import (
	"math"
	"strconv"
)

// size is the order of magnitude of a number. From smallest on, each stands for numbers four times as large as the last.
type size uint8

const (
	noSize size = iota
	negative
	zero
	smallest
	sizeOfOne = smallest + 5
	largest   = sizeOfOne + 22
)

// sizes counts a column's numbers by their size. It finds the odd one among measurements, which have no usual value.
type sizes [largest + 1]int32

// count returns the size of a number. A field such as the 00 of a time has none, nor has the 0 with which a counter starts.
func (s *sizes) count(number string, first bool) size {
	if len(number) > 1 && number[0] == '0' && isDigit(number[1]) {
		return noSize
	}
	if number[len(number)-1] == '.' {
		number = number[:len(number)-1]
	}
	value, err := strconv.ParseFloat(number, 64)
	_, exponent := math.Frexp(value)
	found := size(min(max(int(sizeOfOne)+exponent>>1, int(smallest)), int(largest)))
	switch {
	case err != nil || value == 0 && first:
		return noSize
	case value == 0:
		found = zero
	case value < 0:
		found = negative
	}
	s[found]++
	return found
}

// isOdd reports whether at most rare numbers are of that size, or of the sizes that join it without a gap.
func (s *sizes) isOdd(of size, rare int) bool {
	if of < smallest {
		return of != noSize && int(s[of]) <= rare
	}
	near := 0
	for at := of; at <= largest && s[at] > 0; at++ {
		near += int(s[at])
	}
	for at := of - 1; at >= smallest && s[at] > 0; at-- {
		near += int(s[at])
	}
	return near <= rare
}
