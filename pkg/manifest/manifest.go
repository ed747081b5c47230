// Package manifest reads, checks and hashes the file that describes an app.
//
// A [Manifest] that this package returns is complete: variables are
// substituted and every default is filled in. Its JSON form reads back as the
// same manifest.
package manifest

// A Manifest describes one app.
type Manifest struct {
	// App names the app, which has one running release at a time.
	App string `json:"app"`
	// Version is a label for people. Changing it alone restarts nothing.
	Version string `json:"version,omitempty"`
	// Resources are the app's services and jobs, by name.
	Resources map[string]Resource `json:"resources"`
	Rollout   AppRollout          `json:"rollout,omitzero"`
	// Verify lists the actions that a release must pass after its rollout, in order.
	Verify []Verify `json:"verify,omitempty"`
}

// AppRollout holds the settings that apply to a release as a whole.
type AppRollout struct {
	OnFailure OnFailure `json:"on_failure,omitempty"`
	// Cordon is false to leave behind the instances that would need a drain.
	Cordon bool `json:"cordon"`
	// CordonTTL is how long the app's cordons outlive a planner that has stopped
	// renewing them.
	CordonTTL Duration `json:"cordon_ttl,omitzero"`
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
	Kind Kind `json:"kind,omitempty"`
	// Driver says what runs the instances.
	Driver string `json:"driver,omitempty"`
	// Version is the resource's own label, or else the manifest's.
	Version string `json:"version,omitempty"`

	// Image is the container image that instances run.
	Image string `json:"image,omitempty"`
	// Digest is what Image stood for when its release began: NAME@DIGEST, or the id
	// of an image that is in no registry. The planner sets it, and a file cannot.
	Digest string `json:"digest,omitempty" jsonschema:"-"`
	// Entrypoint replaces that of the image.
	Entrypoint Command `json:"entrypoint,omitzero"`

	Command  Command  `json:"command,omitzero"`
	Artifact Artifact `json:"artifact,omitzero"`
	// Workdir is where the command starts: absolute, or relative to the
	// own folder of a process.
	Workdir string `json:"workdir,omitempty"`
	// User is the account, on the host or in the container, that the command runs as.
	User string `json:"user,omitempty"`
	// Env holds environment variables.
	Env map[string]string `json:"env,omitempty"`
	// Secrets are environment variables whose values are read on the host.
	Secrets map[string]Secret `json:"secrets,omitempty"`
	// Ports are where an instance listens, by name.
	Ports map[string]Port `json:"ports,omitempty"`

	// Volumes are named volumes and paths of the host, which outlast every instance.
	Volumes []Volume `json:"volumes,omitempty"`
	// GPUs is how many GPUs each instance has to itself.
	GPUs int `json:"gpus,omitempty"`
	// CPUs is how many CPUs each instance needs. A container is held to it.
	CPUs float64 `json:"cpus,omitempty"`
	// Memory is how much memory each instance needs. A container is held to it.
	Memory Size   `json:"memory,omitempty"`
	Docker Docker `json:"docker,omitzero"`

	RunPod *RunPod `json:"runpod,omitempty"`
	Script *Script `json:"script,omitempty"`

	// DependsOn names the resources that are released before this one.
	DependsOn []string `json:"depends_on,omitempty"`
	// Hosts are where instances may run, by labels or by name. Without it, any
	// host will do.
	Hosts    Hosts    `json:"hosts,omitzero"`
	Replicas Replicas `json:"replicas"`
	// Protected resources are replaced, scaled down or removed only by a release
	// that names them.
	Protected bool `json:"protected,omitempty"`

	// Checks are the checks that need no port.
	Checks []Check `json:"checks,omitempty"`
	// StartupTimeout is how long a new instance has to pass its checks.
	StartupTimeout Duration `json:"startup_timeout,omitzero"`
	// MinUptime is how long an instance with no checks must stay up to count.
	MinUptime Duration `json:"min_uptime,omitzero"`
	// Timeout bounds a job. By default nothing does.
	Timeout Duration `json:"timeout,omitzero"`
	Restart Restart  `json:"restart,omitempty"`
	// Ephemeral gives each run a fresh folder, of which nothing is kept, and never
	// takes a clean exit for a failure.
	Ephemeral bool `json:"ephemeral,omitempty"`

	Drain   Drain   `json:"drain,omitzero"`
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

// The drivers.
const (
	DriverProcess = "process" // a plain process on its host
	DriverDocker  = "docker"  // a container
	DriverRunPod  = "runpod"  // a serverless endpoint at RunPod
	DriverScript  = "script"  // whatever the resource's own scripts make
)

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
	Path string `json:"-"`
	// URL is where hosts download the artifact, over HTTP or HTTPS.
	URL string `json:"url,omitempty"`
	// SHA256 is the artifact's checksum, in hexadecimal.
	SHA256 string `json:"sha256"`
}

// A Secret refers to a value on the host. Exactly one field is set.
type Secret struct {
	// Env names a variable in the provisioner's environment.
	Env string `json:"env,omitempty"`
	// File is the absolute path of a file on the host.
	File string `json:"file,omitempty"`
}

// A Port is somewhere an instance listens.
type Port struct {
	// Port fixes the number that the instance listens on, which for a container is
	// inside it. Without it, the host picks a free one.
	Port int `json:"port,omitempty"`
	// Publish fixes the number that a container's port has on its host.
	Publish int `json:"publish,omitempty"`
	// Route says which requests the gateways send to this port.
	Route Route `json:"route,omitempty"`
	// RouteHold is how long a request waits while no instance can take it.
	RouteHold Duration `json:"route_hold,omitzero"`
	// Checks probe this port.
	Checks []Check `json:"checks,omitempty"`
}

// Stop says how an instance is told to exit.
type Stop struct {
	// Signal is TERM by default, or for a container its image's STOPSIGNAL.
	Signal Signal `json:"signal,omitempty"`
	// Grace is the wait between the signal and a kill. It has no default here,
	// because leaving it out has a meaning of its own.
	Grace *Duration `json:"grace,omitempty"`
}

// Rollout says how a resource's instances are replaced.
type Rollout struct {
	Order Order `json:"order,omitempty"`
	Batch Batch `json:"batch,omitzero"`
	// Canary is how many instances go first and wait to be promoted. With 0, all do.
	Canary int `json:"canary,omitempty"`
	// Bake is how long they must stay healthy before that.
	Bake    Duration `json:"bake,omitzero"`
	Promote Promote  `json:"promote,omitempty"`
	// CordonAfter is how many patch versions an instance must be behind before it
	// is replaced.
	CordonAfter int `json:"cordon_after,omitempty"`
}

// Promote says who lets a release go on past its canaries.
type Promote string

// The choices of [Rollout.Promote].
const (
	PromoteAuto   Promote = "auto"
	PromoteManual Promote = "manual"
)

// Order says whether a new instance starts before or after the old one stops.
type Order string

// The choices of [Rollout.Order].
const (
	StartFirst Order = "start-first"
	StopFirst  Order = "stop-first"
)
