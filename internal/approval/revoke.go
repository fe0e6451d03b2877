package approval

import "maps"

// Revoke forgets the grants for which ended is true, so that their hosts are asked
// about again. It is given each as Question.Rule spells it.
func (b *Broker) Revoke(ended func(rule string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.grants, func(rule string, _ Outcome) bool { return ended(rule) })
}

// EndTurn forgets the grants that were for a turn, and returns their rules.
func (b *Broker) EndTurn() (rules []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turn = &turn{asked: b.turn.asked}
	for rule, grant := range b.grants {
		if grant.Answer == Turn {
			rules = append(rules, rule)
			delete(b.grants, rule)
		}
	}
	return rules
}
