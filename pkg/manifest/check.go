package manifest

// A Check probes an instance. Exactly one of HTTP, WebSocket, TCP, GRPC and
// Exec is set.
type Check struct {
	HTTP      *HTTPCheck      `json:"http,omitempty"`
	WebSocket *WebSocketCheck `json:"websocket,omitempty"`
	TCP       *TCPCheck       `json:"tcp,omitempty"`
	GRPC      *GRPCCheck      `json:"grpc,omitempty"`
	Exec      *ExecCheck      `json:"exec,omitempty"`

	Interval Duration `json:"interval,omitzero"`
	Timeout  Duration `json:"timeout,omitzero"`
	// Failures in a row make a healthy instance unhealthy.
	Failures int `json:"failures,omitempty"`
	// Successes in a row make it healthy.
	Successes int `json:"successes,omitempty"`
	// Continuous is false for a check that gates startup only.
	Continuous bool `json:"continuous"`
}

// An HTTPCheck sends a request and judges the answer.
type HTTPCheck struct {
	Method  string            `json:"method,omitempty"`
	Path    string            `json:"path,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is. One written as a mapping or a list is held here as
	// JSON, and adds a Content-Type to Headers unless they have one.
	Body string `json:"body,omitempty"`
	// Status is the status wanted. Zero accepts any from 200 to 299.
	Status   int    `json:"status,omitempty"`
	Contains string `json:"contains,omitempty"`
	// TLS speaks HTTPS without verifying the instance's certificate.
	TLS             bool `json:"tls,omitempty"`
	FollowRedirects bool `json:"follow_redirects,omitempty"`
}

// A WebSocketCheck opens a WebSocket, and may send a message and judge the
// first one that comes back.
type WebSocketCheck struct {
	Path     string `json:"path,omitempty"`
	Send     string `json:"send,omitempty"`
	Contains string `json:"contains,omitempty"`
}

// A TCPCheck passes when the port accepts a connection.
type TCPCheck struct{}

// A GRPCCheck asks the standard gRPC health service.
type GRPCCheck struct {
	Service string `json:"service,omitempty"`
}

// An ExecCheck runs a command beside the instance and passes on exit code 0.
type ExecCheck struct {
	Command Command `json:"command"`
}
