package wire

// Auto is the permission policy under which a model reviews each call.
const Auto = "auto"

// Evaluation says which permission policy has decided on a call.
type Evaluation struct {
	Type string `json:"type"`
	// Judgement is set for Auto.
	Judgement *Judgement `json:"evaluated_permission,omitempty"`
}

// Judgement is the reviewer's verdict on a call: allow, ask or deny.
type Judgement struct {
	Type       string `json:"type"`
	ReasonCode string `json:"reason_code,omitempty"`
	// The rest extends the API. Model and Usage are set if a model was asked.
	Reason string        `json:"reason"`
	Model  string        `json:"model,omitempty"`
	Usage  *RequestUsage `json:"model_usage,omitempty"`
}

// Reviewed reports whether a model decides on each call, and asks for a confirmation only if it cannot.
func (r ToolRule) Reviewed() bool { return r.PermissionPolicy.Type == Auto }
