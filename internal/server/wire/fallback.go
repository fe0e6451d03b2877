package wire

// Fallback is a model and a runtime that go on when those before them fail. It extends the API.
type Fallback struct {
	Model   ModelConfig `json:"model"`
	Runtime Runtime     `json:"runtime"`
}

// Entry names what runs an agent: at Index 0 its own model and runtime, and from 1 its fallbacks.
type Entry struct {
	Index   int    `json:"index"`
	Model   string `json:"model"`
	Runtime string `json:"runtime"`
}

// Attempt is a failure of an entry, or why it was skipped. Its JSON is a stored format.
type Attempt struct {
	Entry
	// Cause is a kind of failure, such as "overloaded", or Skipped.
	Cause   string `json:"cause"`
	Message string `json:"message"`
}

// Skipped is the cause of an Attempt that was not made.
const Skipped = "skipped"

// As returns the agent as one of its entries runs it.
func (a *SessionAgent) As(index int) SessionAgent {
	acting := *a
	if index > 0 && index <= len(a.Fallbacks) {
		acting.Model, acting.Runtime = a.Fallbacks[index-1].Model, a.Fallbacks[index-1].Runtime
	}
	return acting
}

// Entry names one of the agent's entries.
func (a *SessionAgent) Entry(index int) Entry {
	acting := a.As(index)
	return Entry{Index: index, Model: acting.Model.ID, Runtime: acting.Runtime.Name()}
}
