// Package manifest reads, checks and hashes the file that describes an app.
//
// A [Manifest] that this package returns is complete: variables are
// substituted and every default is filled in. Its JSON form reads back as the
// same manifest.
package manifest

// A Manifest describes one app.
type Manifest struct {
	App string `json:"app"`
	// Version is a label for people. Changing it alone restarts nothing.
	Version   string              `json:"version,omitempty"`
	Resources map[string]Resource `json:"resources"`
	Rollout   AppRollout          `json:"rollout,omitzero"`
}

// AppRollout holds the settings that apply to a release as a whole.
type AppRollout struct {
	OnFailure OnFailure `json:"on_failure,omitempty"`
}

// OnFailure says what a release does when one of its resources fails.
type OnFailure string

// The choices of [AppRollout.OnFailure].
const (
	Rollback OnFailure = "rollback" // take every resource back to its last good config
	Keep     OnFailure = "keep"     // halt that resource and its dependents; let the others go on
)

// A Resource is a long-running service or a run-once job.
type Resource struct {
	Kind   Kind   `json:"kind,omitempty"`
	Driver string `json:"driver,omitempty"`
	// Version is the resource's own label, or else the manifest's.
	Version string `json:"version,omitempty"`

	Command  Command           `json:"command,omitzero"`
	Artifact Artifact          `json:"artifact,omitzero"`
	Workdir  string            `json:"workdir,omitempty"`
	User     string            `json:"user,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Secrets  map[string]Secret `json:"secrets,omitempty"`
	Ports    map[string]Port   `json:"ports,omitempty"`

	DependsOn []string `json:"depends_on,omitempty"`
	Hosts     Hosts    `json:"hosts,omitzero"`
	Replicas  Replicas `json:"replicas"`
	Protected bool     `json:"protected,omitempty"`

	// Checks are the checks that need no port.
	Checks         []Check  `json:"checks,omitempty"`
	StartupTimeout Duration `json:"startup_timeout,omitzero"`
	// MinUptime is how long an instance with no checks must stay up to count.
	MinUptime Duration `json:"min_uptime,omitzero"`
	// Timeout bounds a job.
	Timeout Duration `json:"timeout,omitzero"`
	Restart Restart  `json:"restart,omitempty"`

	Stop    Stop    `json:"stop,omitzero"`
	Rollout Rollout `json:"rollout,omitzero"`
}

// Kind tells a service from a job.
type Kind string

// The kinds of resource.
const (
	Service Kind = "service"
	Job     Kind = "job"
)

// DriverProcess runs an instance as a plain process on its host.
const DriverProcess = "process"

// Restart says when a service that has exited is started again.
type Restart string

// The choices of [Resource.Restart].
const (
	RestartAlways    Restart = "always"
	RestartOnFailure Restart = "on-failure"
	RestartNever     Restart = "never"
)

// An Artifact is the files that an instance starts in. It has one of three
// forms: a Path, which is uploaded before a release; a URL and its SHA256; or a
// SHA256 alone, which names a tar.gz that has been uploaded.
type Artifact struct {
	Path   string `json:"-"`
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256"`
}

// A Secret refers to a value on the host. Exactly one field is set.
type Secret struct {
	// Env names a variable in the provisioner's environment.
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// A Port is somewhere an instance listens.
type Port struct {
	// Port fixes the number. When it is zero, the host picks a free one.
	Port   int     `json:"port,omitempty"`
	Checks []Check `json:"checks,omitempty"`
}

// Stop says how an instance is told to exit.
type Stop struct {
	Signal Signal `json:"signal,omitempty"`
	// Grace is the wait between the signal and a kill. It has no default here,
	// because leaving it out has a meaning of its own.
	Grace *Duration `json:"grace,omitempty"`
}

// Rollout says how a resource's instances are replaced.
type Rollout struct {
	Order Order `json:"order,omitempty"`
	Batch Batch `json:"batch,omitzero"`
}

// Order says whether a new instance starts before or after the old one stops.
type Order string

// The choices of [Rollout.Order].
const (
	StartFirst Order = "start-first"
	StopFirst  Order = "stop-first"
)
