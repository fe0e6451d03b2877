package sandbox

import (
	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/control"
)

// The methods of the control API.
const (
	// MethodQuestions takes nothing, and returns []approval.Question.
	MethodQuestions = "approvals.list"
	// MethodAnswer takes an AnswerParams.
	MethodAnswer = "approvals.answer"
)

// AnswerParams settles one question.
type AnswerParams struct {
	ID     string          `json:"id"`
	Answer approval.Answer `json:"answer"`
}

func (s *Sandbox) serve() (err error) {
	if s.config.Dir == "" {
		return nil
	}
	s.control, err = control.Serve(s.config.Dir, map[string]control.Handler{
		MethodQuestions: control.Method(func(struct{}) ([]approval.Question, error) { return s.broker.Questions(), nil }),
		MethodAnswer: control.Method(func(p AnswerParams) (struct{}, error) {
			return struct{}{}, s.broker.Answer(p.ID, p.Answer, "paddock approvals")
		}),
	})
	return err
}
