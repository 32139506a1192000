package field

import (
	"math"
	"math/rand/v2"
	"time"
)

// Each user of chance has a stream of its own, so that one's draws do not shift another's. These
// numbers, and the order of the draws, give each seed its meaning.
const (
	worldStream      = 5
	serverStream     = 6
	arrivalStream    = 7
	hardWorldStream  = 9
	lightWorldStream = 10
	workerStreams    = 100     // and up
	costStreams      = 1 << 32 // and up
	callStreams      = 1 << 33 // and up
)

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (r dice) between(low, high float64) float64 { return scale(r.Float64(), low, high) }

func (r dice) seconds(low, high float64) time.Duration { return seconds(r.between(low, high)) }

// gap returns the time until the next of events that come at random, at so many a second.
func (r dice) gap(rate float64) time.Duration { return seconds(r.ExpFloat64() / rate) }

// scale maps 0 to low and 1 to high, and gives each order of magnitude between them equal room.
func scale(x, low, high float64) float64 { return low * math.Pow(high/low, x) }

func pick[T any](r dice, from ...T) T { return from[r.IntN(len(from))] }

func pickBy[T any](n uint64, from ...T) T { return from[n%uint64(len(from))] }
