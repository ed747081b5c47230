package manifest

// A Check probes an instance. Exactly one of HTTP, WebSocket, TCP, GRPC and
// Exec is set.
type Check struct {
	HTTP      *HTTPCheck      `json:"http,omitempty"`
	WebSocket *WebSocketCheck `json:"websocket,omitempty"`
	TCP       *TCPCheck       `json:"tcp,omitempty"`
	GRPC      *GRPCCheck      `json:"grpc,omitempty"`
	Exec      *ExecCheck      `json:"exec,omitempty"`

	// Interval is the time between probes once startup has passed.
	Interval Duration `json:"interval,omitzero"`
	// Timeout bounds one probe.
	Timeout Duration `json:"timeout,omitzero"`
	// Failures in a row make a healthy instance unhealthy.
	Failures int `json:"failures,omitempty"`
	// Successes in a row make it healthy.
	Successes int `json:"successes,omitempty"`
	// Continuous is false for a check that gates startup only.
	Continuous bool `json:"continuous"`
}

// An HTTPCheck sends a request and judges the answer.
type HTTPCheck struct {
	// Method is the request's method.
	Method string `json:"method,omitempty"`
	// Path is the request's path, and may have a query.
	Path string `json:"path,omitempty"`
	// Headers are sent with the request, and may include Host.
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is. One written as a mapping or a list is held here as
	// JSON, and adds a Content-Type to Headers unless they have one.
	Body string `json:"body,omitempty"`
	// Status is the status wanted. Without it, any from 200 to 299 passes.
	Status int `json:"status,omitempty"`
	// Contains is text that the answer's body must hold.
	Contains string `json:"contains,omitempty"`
	// TLS speaks HTTPS without verifying the instance's certificate.
	TLS bool `json:"tls,omitempty"`
	// FollowRedirects judges the answer that a redirect leads to.
	FollowRedirects bool `json:"follow_redirects,omitempty"`
}

// A WebSocketCheck opens a WebSocket, and may send a message and judge the
// first one that comes back.
type WebSocketCheck struct {
	// Path is where the WebSocket is opened, and may have a query.
	Path string `json:"path,omitempty"`
	// Send is a message to send once it is open.
	Send string `json:"send,omitempty"`
	// Contains is text that the first message back must hold.
	Contains string `json:"contains,omitempty"`
}

// A TCPCheck passes when the port accepts a connection.
type TCPCheck struct{}

// A GRPCCheck asks the standard gRPC health service.
type GRPCCheck struct {
	// Service is the one to ask about. Without it, the server answers for itself.
	Service string `json:"service,omitempty"`
}

// An ExecCheck runs a command beside the instance and passes on exit code 0.
type ExecCheck struct {
	Command Command `json:"command"`
}
