package runner

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

var errBudgetSpent = errors.New("the session's budget is spent, or the model has no price")

// maySpend ends the turn unless both the session's budget and the workspace's cap leave something.
func (s *session) maySpend(modelID string) bool {
	err := s.cannotPay(modelID)
	if errors.Is(err, errBudgetSpent) {
		s.Owed, s.Stop = false, wire.BudgetReached
	} else if err != nil && s.err == nil {
		s.fail(billingError, err.Error())
	}
	return err == nil
}

// cannotPay says why no request may go to a model.
func (s *session) cannotPay(modelID string) error {
	unpriced := s.r.Models.Priced(modelID)
	if root := s.root(); root.spent(root.Budget) || root.Budget != nil && unpriced != nil {
		return errBudgetSpent
	}
	dollars := s.r.Config.Workspace(s.tx.Workspace).SpendingCapUSD
	if dollars == nil {
		return nil
	} else if unpriced != nil {
		return unpriced
	}
	now := wire.Now()
	spent, err := s.tx.SpentSince(time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC))
	if s.ok(err) && spent >= int64(math.Round(*dollars*100*float64(model.Cent))) {
		return fmt.Errorf("the workspace has reached its spending cap of $%.2f for this month; the server's operator can raise spending_cap_usd", *dollars)
	}
	return s.err
}

// charge adds a request to what the session has used.
func (s *session) charge(modelID string, reply model.Reply) {
	s.Usage.Input += reply.Usage.Input
	s.Usage.Output += reply.Usage.Output
	s.Usage.CacheRead += reply.Usage.CacheRead
	s.Usage.CacheWrite += reply.Usage.CacheWrite
	s.Cost += reply.Cost
	unpriced := reply.Usage.Total() > 0 && s.r.Models.Priced(modelID) != nil
	s.Unpriced = s.Unpriced || unpriced
	s.noteCharge(reply, unpriced)
}
