package conformance

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/tools/spec"
)

func connectCall(address string) *mcp.CallToolParams {
	return bashCall("echo ran >>runs; probe net-talk tcp " + address + " </dev/null | grep hello")
}

func TestMCPAsksByElicitation(t *testing.T) {
	eachMCPWay(t, hostSide, func(w *world, way mcpWay) {
		s := w.serveTCP("127.0.0.1", greetClient)
		cases := []struct {
			host, action, answer string
			state                spec.State
			// asked counts the questions that two calls raise.
			asked int64
		}{
			{"once.test", "accept", "once", spec.Success, 2},
			{"sandbox.test", "accept", "sandbox", spec.Success, 1},
			{"always.test", "accept", "always", spec.Success, 1},
			{"deny.test", "accept", "deny", spec.ExitNonzero, 1},
			{"decline.test", "decline", "always", spec.ExitNonzero, 1},
			{"cancel.test", "cancel", "always", spec.ExitNonzero, 1},
		}
		var pins []string
		for _, each := range cases {
			pins = append(pins, "--pin", each.host+"=127.0.0.1")
		}
		var asked atomic.Int64
		c := w.mcp(way, &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			asked.Add(1)
			for _, each := range cases {
				if strings.HasSuffix(req.Params.Message, " "+s.at(each.host)) {
					return &mcp.ElicitResult{Action: each.action, Content: mcpArgs{"answer": each.answer}}, nil
				}
			}
			return &mcp.ElicitResult{Action: "cancel"}, nil
		}}, pins...)
		for _, each := range cases {
			c.gives(connectCall(s.at(each.host)), each.state)
			c.gives(connectCall(s.at(each.host)), each.state)
			if got := asked.Swap(0); got != each.asked {
				w.t.Errorf("%s was asked about %d times, want %d", each.host, got, each.asked)
			}
		}
		w.saw(s, 6)
		w.holds("runs", strings.Repeat("ran\n", 2*len(cases)))
		w.cli("policy", "show").ok().shows("always.test").omits("sandbox.test", "decline.test", "cancel.test")
	})
}

func TestMCPDeniesAtOnceIfTheClientCannotAsk(t *testing.T) {
	eachMCPWay(t, hostSide, func(w *world, way mcpWay) {
		s := w.serveTCP("127.0.0.1", greetClient)
		// A connection that was held would outlast the test.
		c := w.mcp(way, nil, pinned("--allow", "b.test", "--policy", w.write("~/slow.toml", "[approvals]\ntimeout = '10m'\n"))...)
		if r := c.gives(connectCall(s.at("a.test")), spec.ExitNonzero, s.at("a.test")); len(r.Denials) != 1 {
			w.t.Errorf("got the denials %+v, want one", r.Denials)
		}
		answered := connectCall(s.at("a.test"))
		answered.InputResponses = mcp.InputResponseMap{"approval": &mcp.ElicitResult{Action: "accept", Content: mcpArgs{"answer": "always"}}}
		c.gives(answered, spec.ExitNonzero)
		answered.RequestState = "never given"
		if _, err := c.CallTool(w.t.Context(), answered); err == nil || !strings.Contains(err.Error(), "no call waits") {
			w.t.Errorf("an unknown requestState gave %v", err)
		}
		c.gives(&mcp.CallToolParams{Name: "bash", Arguments: mcpArgs{"command": "echo ran >>runs", "answer": "always"}}, spec.Rejected)
		w.holds("runs", "ran\nran\n")
		w.saw(s, 0)
		c.gives(connectCall(s.at("b.test")), spec.Success)
	})
}

func TestMCPWithdrawsAQuestionThatIsAnsweredElsewhere(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	var shown, withdrawn atomic.Bool
	c := w.mcp(mcpWay{version: withSessions}, &mcp.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		shown.Store(true)
		<-ctx.Done()
		withdrawn.Store(true)
		return nil, ctx.Err()
	}}, pinned()...)
	wait := c.begin(t.Context(), connectCall(s.at("a.test")))
	eventually(t, "the form is shown", shown.Load)
	w.cli("approvals", "allow", w.question(approval.Waiting, 1).ID).ok()
	c.ends(wait, spec.Success)
	eventually(t, "the form is withdrawn", withdrawn.Load)
}
