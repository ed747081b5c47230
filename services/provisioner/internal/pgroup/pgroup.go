// Package pgroup names a process group in a way that can be stored, finds what has
// come of it, and signals a process only while it is proven to be the same one.
package pgroup

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// A Group is a process group and the process that began it.
type Group struct {
	// Leader is the id of that process, and so of the group and its session.
	Leader int `json:"leader"`
	// Start and Boot tell the leader from a later process with its id.
	Start uint64 `json:"start"`
	Boot  string `json:"boot"`
}

// Of returns the group led by a process that began a session. The caller must know
// that the id is still that process's, as a parent does until it has waited for it.
func Of(leader int) (Group, error) {
	p, inspectErr := inspect(leader)
	boot, bootErr := bootID()
	if err := errors.Join(inspectErr, bootErr); err != nil {
		return Group{}, fmt.Errorf("identifying process %d: %w", leader, err)
	}
	return Group{Leader: leader, Start: p.Start, Boot: boot}, nil
}

// LeaderAlive reports whether the leader is running.
func (g Group) LeaderAlive() bool {
	p, err := inspect(g.Leader)
	return err == nil && p.Start == g.Start && !p.Zombie && g.ofThisBoot()
}

// Parent returns the id of the leader's parent, or 0 if the leader is gone.
func (g Group) Parent() int {
	if p, err := inspect(g.Leader); err == nil && g.LeaderAlive() {
		return p.Parent
	}
	return 0
}

// Alive reports whether any member is running.
func (g Group) Alive() bool {
	if g.LeaderAlive() {
		return true
	}
	if !g.ofThisBoot() || errors.Is(unix.Kill(-g.Leader, 0), unix.ESRCH) {
		return false
	}
	// An id is given out again only once its group is empty.
	if p, err := inspect(g.Leader); err == nil && p.Start != g.Start {
		return false
	}
	return slices.ContainsFunc(allIDs(), g.hasMember)
}

func (g Group) hasMember(pid int) bool {
	if session, err := unix.Getsid(pid); err != nil || session != g.Leader || pid == g.Leader {
		return false
	}
	p, err := inspect(pid)
	return err == nil && p.group == g.Leader && !p.Zombie
}

func (g Group) ofThisBoot() bool {
	boot, err := bootID()
	return err == nil && boot == g.Boot
}

// Signal sends sig to every member that is left.
func (g Group) Signal(sig unix.Signal) error {
	if !g.Alive() {
		return nil
	}
	return send(-g.Leader, sig)
}

func send(pid int, sig unix.Signal) error {
	if err := unix.Kill(pid, sig); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("sending %s to %d: %w", unix.SignalName(sig), pid, err)
	}
	return nil
}
