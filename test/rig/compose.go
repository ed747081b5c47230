package rig

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
)

// A Stack is deploy/compose.yaml, running on stand-ins for the official images.
type Stack struct {
	// Image has the puppet.
	Image string
	// Loopback is the stack's own address, and API and Gateway are URLs on it.
	Loopback, API, Gateway string

	t       testing.TB
	command []string
}

// ComposeUp builds the images and brings the stack up, as a project named after
// the engine. It skips the test where there is no Compose.
func ComposeUp(t testing.TB, engine *dockertest.Engine) *Stack {
	t.Helper()
	docker := Need(t, "docker")
	compose := []string{docker, "compose"}
	if exec.Command(docker, "compose", "version").Run() != nil {
		compose = []string{Need(t, "docker-compose")}
	}
	s := &Stack{t: t, Image: standIn(t, engine), Loopback: fmt.Sprintf("127.%d.%d.1", 1+rand.N(254), rand.N(256))}
	s.API, s.Gateway = "http://"+s.Loopback+":18400", "http://"+s.Loopback+":18080"

	context := t.TempDir()
	Check(t, os.Link(Program("drover"), filepath.Join(context, "drover")))
	Must(t, docker, "build", "--force-rm", "-f", Source("deploy/Dockerfile"), "--target", "prebuilt",
		"--build-arg", "BASE_IMAGE="+s.Image, "-t", engine.Name+"/drover", context)

	s.command = slices.Concat([]string{
		"DROVER_IMAGE=" + engine.Name + "/drover", "DROVER_NATS_IMAGE=" + s.Image, "DROVER_REDIS_IMAGE=" + s.Image,
		"DROVER_LOOPBACK=" + s.Loopback, "DROVER_NATS_PORT=14222", "DROVER_API_PORT=18400", "DROVER_GATEWAY_PORT=18080",
		"DROVER_DOCKER_SOCKET=" + strings.TrimPrefix(engine.DaemonHost(), "unix://"), "COMPOSE_HTTP_TIMEOUT=300",
	}, compose, []string{"-f", Source("deploy/compose.yaml"), "-p", engine.Name})
	t.Cleanup(func() {
		defer s.Compose("down", "--volumes", "--timeout", "0")
		logs := s.Compose("logs", "--no-color")
		if strings.Contains(logs, "WARNING: DATA RACE") {
			t.Error("a service has a data race")
		}
		if t.Failed() {
			t.Log(logs)
		}
	})
	s.Compose("up", "-d", "--no-build")
	return s
}

// Compose runs a command of Compose on the stack, and returns its output.
func (s *Stack) Compose(args ...string) string {
	s.t.Helper()
	return Must(s.t, "env", slices.Concat(s.command, args)...)
}

// standIn returns one image that stands in for Alpine, NATS, Redis and an app. It
// has the libraries that drover needs when it is built with the race detector.
func standIn(t testing.TB, engine *dockertest.Engine) string {
	t.Helper()
	files := dockertest.Programs(t, Program("drover"))
	delete(files, "/bin/drover")
	maps.Copy(files, dockertest.Programs(t,
		Need(t, "busybox"), Need(t, "redis-server"), Need(t, "redis-cli"), Program("nats-server"), Program("puppet")))
	files["/bin/sh"] = files["/bin/busybox"]
	for _, applet := range []string{"cat", "chown", "grep", "ls", "mkdir", "wget"} {
		files["/bin/"+applet] = []byte("#!/bin/sh\nexec busybox " + applet + ` "$@"` + "\n")
	}
	return engine.Image("stand-in", files)
}
