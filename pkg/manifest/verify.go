package manifest

// A Verify is an action that a release must pass after its rollout. It is tried
// once, on one instance. Exactly one of HTTP and Exec is set.
type Verify struct {
	// Name names the action in the report.
	Name string      `json:"name"`
	HTTP *VerifyHTTP `json:"http,omitempty"`
	Exec *VerifyExec `json:"exec,omitempty"`
	// Timeout bounds the action.
	Timeout Duration `json:"timeout,omitzero"`
}

// A VerifyHTTP sends a request to an instance and judges the answer.
type VerifyHTTP struct {
	// Resource names the service to ask.
	Resource string `json:"resource"`
	PortRequest
}

// A VerifyExec runs a command beside an instance and passes on exit code 0.
type VerifyExec struct {
	// Resource names the service to run it beside.
	Resource string  `json:"resource"`
	Command  Command `json:"command"`
}

// Resource returns the service that the action is tried on.
func (v Verify) Resource() string {
	if v.HTTP != nil {
		return v.HTTP.Resource
	}
	return v.Exec.Resource
}
