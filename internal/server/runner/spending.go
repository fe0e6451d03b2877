package runner

import (
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// maySpend ends the turn unless both the session's budget and the workspace's cap leave something.
func (s *session) maySpend(modelID string) bool {
	unpriced := s.r.Models.Priced(modelID)
	if s.spent(s.Budget) || s.Budget != nil && unpriced != nil {
		s.Owed, s.Stop = false, wire.BudgetReached
		return false
	}
	dollars := s.r.Config.Workspace(s.tx.Workspace).SpendingCapUSD
	if dollars == nil {
		return true
	} else if unpriced != nil {
		s.fail(billingError, unpriced.Error())
		return false
	}
	now := wire.Now()
	spent, err := s.tx.SpentSince(time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC))
	if s.ok(err) && spent >= int64(math.Round(*dollars*100*float64(model.Cent))) {
		s.fail(billingError, fmt.Sprintf("the workspace has reached its spending cap of $%.2f for this month; the server's operator can raise spending_cap_usd", *dollars))
		return false
	}
	return s.err == nil
}

// charge adds a request to what the session has used.
func (s *session) charge(modelID string, reply model.Reply) {
	s.Usage.Input += reply.Usage.Input
	s.Usage.Output += reply.Usage.Output
	s.Usage.CacheRead += reply.Usage.CacheRead
	s.Usage.CacheWrite += reply.Usage.CacheWrite
	s.Cost += reply.Cost
	s.Unpriced = s.Unpriced || reply.Usage.Total() > 0 && s.r.Models.Priced(modelID) != nil
}
