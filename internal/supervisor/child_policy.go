package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/view"
)

// join makes a child that has started follow its parent's changes, those that it has
// missed included. Nothing runs in it yet.
func (s *Supervisor) join() error {
	parent := s.lineage.parent
	parent.live.changing.Lock()
	defer parent.live.changing.Unlock()
	s.live.changing.Lock()
	defer s.live.changing.Unlock()
	if _, err := s.followParent(nil); err != nil {
		return err
	}
	parent.children.add(s)
	return s.Policy().Network.CheckModel()
}

// passOn gives a change to the children, and ends any that cannot take it. The caller
// holds live.changing. It returns how many connections that has ended.
func (s *Supervisor) passOn() (ended int) {
	for _, child := range s.children.list() {
		child.live.changing.Lock()
		_, own := child.liveState()
		count, err := child.followParent(own)
		if err == nil {
			child.RecordChange("the policy of "+s.claim.Name+" has changed", "holds at once")
		}
		child.live.changing.Unlock()
		if ended += count; err != nil {
			// Each one's Watch does the rest.
			for _, doomed := range append(child.descendants(), child) {
				doomed.End(fmt.Errorf("it could not follow a change to the policy of %s: %w", s.claim.Name, err))
			}
		}
	}
	return ended
}

// followParent puts in force the parent's network and secrets, narrowed by the child's own
// settings. The caller holds live.changing of the parent and of the child.
func (s *Supervisor) followParent(own []registry.Setting) (ended int, err error) {
	narrowing, err := layerOf("live", own)
	if err != nil {
		return 0, err
	}
	parent, now := s.lineage.parent, s.Policy().Network
	network := policy.Merge(parent.Policy()).Network
	network.Model, network.Publish = now.Model, nil
	network.Deny = append(network.Deny, narrowing.Network.Deny...)
	if mode := narrowing.Network.Mode; mode.Value != "" && mode.Value.Stricter(network.Mode.Value) {
		network.Mode = mode
	}
	// A new one might be in use inside, and that is no reason to end the child.
	network.HostPorts = slices.DeleteFunc(network.HostPorts, func(port policy.Setting[uint16]) bool { return !now.DecideHostPort(port.Value).Allowed })
	_, ended, err = s.Change(view.Wanted{Network: network, Loans: new(parent.View().Loans())}, func() error { return nil })
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	s.live.inForce = own
	s.mu.Unlock()
	return ended + s.passOn(), nil
}

// setInChild is set for a child, which can only be narrowed.
func (s *Supervisor) setInChild(e edit) (result api.SetResult, err error) {
	parent := s.lineage.parent
	parent.live.changing.Lock()
	defer parent.live.changing.Unlock()
	s.live.changing.Lock()
	defer s.live.changing.Unlock()
	narrows := e.Key == "network.deny" || e.Key == "network.mode" && !parent.Policy().Network.Mode.Value.Stricter(policy.Mode(e.Value))
	if e.Action == api.ActionSet && !narrows {
		return result, fmt.Errorf("%s is a child of %s, and takes only network.deny and a network.mode no wider than its parent's\n"+
			"change the parent with paddock set %[2]s, and its children follow", s.claim.Name, parent.claim.Name)
	}
	_, own := s.liveState()
	result = api.SetResult{Running: true, Changes: e.changes(own)}
	if e.Action == api.ActionUnset && len(result.Changes) == 0 {
		return result, errors.New("paddock set has given this child no such value\nwhat it has from its parent changes with paddock set " + parent.claim.Name)
	}
	if result.Ended, err = s.followParent(e.apply(own, anyKey)); err == nil {
		s.RecordChange(e.String(), "holds at once")
	}
	return result, err
}
