package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A Harm is what a fault does.
type Harm string

// The harms.
const (
	Kill      Harm = "kill"
	Freeze    Harm = "freeze"
	Partition Harm = "partition"
	Flush     Harm = "flush"
	Fill      Harm = "fill"
	Damage    Harm = "damage"
	Wipe      Harm = "wipe"
)

// atOnce is the most faults that stand together. Two may be of NATS servers, or
// of both planners, so the control plane is sometimes wholly down.
const atOnce = 3

// A Fault is one harm to one part, for a time.
type Fault struct {
	Harm Harm
	Role Role
	// Which picks the part, or with an [Instance] one of those that run at the time, or
	// with a [Store] the damage.
	Which    int
	At, Last time.Duration
}

func (f Fault) String() string {
	return fmt.Sprintf("%s %s %d for %s", f.Harm, f.Role, f.Which+1, f.Last.Round(10*time.Millisecond))
}

func (f Fault) end() time.Duration { return f.At + f.Last }

// excludes reports whether two faults cannot stand together. No part has two, and one of
// the store ends only when a planner has heard from every gateway through NATS.
func (f Fault) excludes(other Fault) bool {
	needed := []Role{Store, NATS, Planner, Gateway}
	return f.Role == other.Role && f.Which == other.Which ||
		f.Role == Store && slices.Contains(needed, other.Role) || other.Role == Store && slices.Contains(needed, f.Role)
}

// A Plan describes the faults of a run.
type Plan struct {
	Seed   uint64
	Faults int
	// Gap is the mean time from one fault to the next.
	Gap time.Duration
	// Longest bounds one fault in four, and a fifth of it the others.
	Longest time.Duration
}

// deck returns one fault of each kind.
func deck() []Fault {
	faults := []Fault{
		{Harm: Flush, Role: Redis},
		{Harm: Fill, Role: Disk},
		{Harm: Kill, Role: Instance},
		{Harm: Freeze, Role: Instance},
		{Harm: Damage, Role: Store},
		{Harm: Wipe, Role: Store},
	}
	for _, role := range []Role{NATS, Redis, Planner, Gateway, Host} {
		faults = append(faults, Fault{Harm: Kill, Role: role}, Fault{Harm: Freeze, Role: role}, Fault{Harm: Partition, Role: role})
	}
	return faults
}

// Kinds is how many faults it takes for a run to have one of each kind.
var Kinds = len(deck())

// deal returns the faults in order. It deals from a shuffled deck, so that even a
// short run has every kind.
func (p Plan) deal(parts map[Role][]*Part) (faults []Fault) {
	random := rand.New(rand.NewPCG(p.Seed, 0))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	var cards, standing []Fault
	for now := time.Duration(0); len(faults) < p.Faults; cards = cards[1:] {
		if len(cards) == 0 {
			cards = deck()
			random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
		}
		next := cards[0]
		next.Which, next.Last = random.IntN(max(len(parts[next.Role]), 1)), upTo(p.Longest/5)
		if random.IntN(4) == 0 {
			next.Last = upTo(p.Longest)
		}
		for now += upTo(2 * p.Gap); ; now += 10 * time.Millisecond {
			standing = slices.DeleteFunc(standing, func(f Fault) bool { return f.end() < now })
			if len(standing) < atOnce && !slices.ContainsFunc(standing, next.excludes) {
				break
			}
		}
		if next.At = now; next.Role == Instance || next.Role == Store {
			next.Which = random.IntN(100)
		}
		faults, standing = append(faults, next), append(standing, next)
	}
	return faults
}
