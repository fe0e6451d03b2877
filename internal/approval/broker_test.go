package approval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type fixture struct {
	*Broker
	t     *testing.T
	saved []string
}

// inBubble runs a test on a clock that moves only when everything waits.
func inBubble(t *testing.T, config Config, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		config.Timeout = time.Minute
		config.Settled = func(Question, Outcome) {}
		config.Save = func(q Question) error { f.saved = append(f.saved, q.Rule()); return nil }
		if config.Watched == nil {
			config.Watched = func() bool { return true }
		}
		f.Broker = New(config)
		defer f.Close()
		test(f)
	})
}

// ask starts a request, and returns a function that waits for its outcome.
func (f *fixture) ask(host string) func() Outcome {
	outcome := make(chan Outcome, 1)
	go func() { outcome <- f.Ask(host, 443) }()
	synctest.Wait()
	return func() Outcome { return <-outcome }
}

func (f *fixture) answer(answer Answer) {
	f.t.Helper()
	if err := f.Answer(f.Questions()[0].ID, answer, "a test"); err != nil {
		f.t.Fatal(err)
	}
}

// expect checks a request's outcome, and how long it was held.
func (f *fixture) expect(host string, allowed bool, held time.Duration) {
	f.t.Helper()
	start := time.Now()
	if outcome := f.Ask(host, 443); outcome.Allowed() != allowed || time.Since(start) != held {
		f.t.Fatalf("%s: %+v after %s, want allowed=%t after %s", host, outcome, time.Since(start), allowed, held)
	}
}

func TestAnswersLastAsLongAsTheySay(t *testing.T) {
	for _, c := range []struct {
		answer     Answer
		now, later bool
		held       time.Duration
		saved      string
	}{
		{Once, true, false, time.Minute, "[]"},
		{Sandbox, true, true, 0, "[]"},
		{Always, true, true, 0, "[a.test]"},
		{Deny, false, false, 0, "[]"},
	} {
		inBubble(t, Config{}, func(f *fixture) {
			first, second := f.ask("a.test"), f.ask("a.test")
			if questions := f.Questions(); len(questions) != 1 || questions[0].Requests != 2 {
				f.t.Fatalf("want one shared question, got %+v", questions)
			}
			f.answer(c.answer)
			if first().Allowed() != c.now || second().Allowed() != c.now || fmt.Sprint(f.saved) != c.saved {
				f.t.Fatalf("%s did not settle both, or saved %v", c.answer, f.saved)
			}
			f.expect("a.test", c.later, c.held)
			f.expect("b.test", false, time.Minute)
		})
	}
}

func TestUnansweredHostCanStillBeGranted(t *testing.T) {
	inBubble(t, Config{}, func(f *fixture) {
		f.expect("a.test", false, time.Minute)
		f.expect("a.test", false, 0)
		time.Sleep(quietTime)
		f.expect("a.test", false, time.Minute)
		f.answer(Once)
		f.expect("a.test", true, 0)
		f.expect("a.test", false, time.Minute)
		f.answer(Sandbox)
		f.expect("a.test", true, 0)
		f.expect("a.test", true, 0)
	})
}

func TestNobodyToAskDeniesAtOnce(t *testing.T) {
	watched := false
	inBubble(t, Config{Watched: func() bool { return watched }}, func(f *fixture) {
		f.expect("a.test", false, 0)
		watched = true
		f.expect("a.test", false, time.Minute)
	})
}

func TestAddressIsGrantedOnOnePort(t *testing.T) {
	inBubble(t, Config{}, func(f *fixture) {
		wait := f.ask("93.184.216.34")
		f.answer(Always)
		if !wait().Allowed() || f.Ask("93.184.216.34", 22).Allowed() || f.saved[0] != "93.184.216.34:443" {
			f.t.Fatalf("want port 443 alone, saved %v", f.saved)
		}
	})
}

func TestProgramIsAskedFirst(t *testing.T) {
	program := func(ctx context.Context, q Inquiry) (Verdict, error) {
		switch q.Host {
		case "fails":
			return Verdict{Answer: Once}, errors.New("it crashed")
		case "hangs":
			<-ctx.Done()
			return Verdict{}, ctx.Err()
		case "defers":
			return Verdict{}, nil
		}
		return Verdict{Answer: Answer(q.Host)}, nil
	}
	inBubble(t, Config{Program: program}, func(f *fixture) {
		f.expect("once", true, 0)
		f.expect("deny", false, 0)
		f.expect("fails", false, 0)
		f.expect("hangs", false, time.Minute)
		f.expect("defers", false, time.Minute)
	})
}

func TestQuestionsAreBounded(t *testing.T) {
	inBubble(t, Config{}, func(f *fixture) {
		var all sync.WaitGroup
		for i := range maxWaiting {
			all.Go(func() { f.Ask(fmt.Sprint("h", i), 443) })
		}
		synctest.Wait()
		f.expect("one.more", false, 0)
		all.Wait()
		for i := range 2 * maxRemembered {
			f.Ask(fmt.Sprint("later", i), 443)
		}
		if n := len(f.Questions()); n != maxRemembered {
			f.t.Fatalf("remembers %d questions", n)
		}
	})
}

func TestCloseAndBadAnswersAllowNothing(t *testing.T) {
	inBubble(t, Config{}, func(f *fixture) {
		wait := f.ask("a.test")
		if f.Answer(f.Questions()[0].ID, "yes", "") == nil || !errors.Is(f.Answer("x", Once, ""), ErrNoSuchQuestion) {
			f.t.Error("want both refused")
		}
		if f.Close(); wait().Allowed() {
			f.t.Error("allowed without an answer")
		}
		f.expect("b.test", false, 0)
	})
}
