package test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/drover-fleet/drover/test/rig"
)

// writeCertificate writes NAME.crt and NAME.key, for 127.0.0.1 and signed by itself.
func writeCertificate(t *testing.T, f *rig.Fleet, name string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	rig.Check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = name
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	rig.Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	rig.Check(t, err)
	f.Write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	f.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestNATSSpeaksTLS(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	writeCertificate(t, f, "server")
	writeCertificate(t, f, "client")
	serving := []string{"--nats-tls-cert", "server.crt", "--nats-tls-key", "server.key", "--nats-tls-client-ca", "client.crt"}
	wantText(t, f.StartUp(0, serving...).Exits(failed).Stderr(), "certificate", "--nats-ca")
	f.Up(0, append(serving, "--nats-ca", "server.crt", "--nats-cert", "client.crt", "--nats-key", "client.key")...)
	f.Join("far", "--nats", issue(f, "host", "add", "far"))

	wantText(t, f.Run(unreachable, "status", "--nats-ca", "client.crt").Stderr(), "unknown authority")
	f.Run(unreachable, "status", "--nats-cert", "server.crt", "--nats-key", "server.key")
	wantText(t, f.Run(badUsage, "status", "--nats-ca", "server.key").Stderr(), "no PEM certificate")
}

// The server is given nothing but the files that `drover init` writes.
func TestSeparateServersRunFromWhatInitWrites(t *testing.T) {
	t.Parallel()
	rig.Need(t, "redis-server")
	f := rig.New(t)
	f.Run(passed, "init", "conf", "--nats-store", filepath.Join(f.Dir, "store"))
	options, err := server.ProcessConfigFile(filepath.Join(f.Dir, "conf/nats.conf"))
	rig.Check(t, err)
	nats := runNATS(t, options)
	if !nats.JetStreamConfig().SyncAlways {
		t.Error("NATS does not sync every write")
	}

	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	_, port, _ := net.SplitHostPort(free.Addr().String())
	f.Run(passed, "init", "conf", "--nats-addr", nats.Addr().String(), "--redis-addr", free.Addr().String())
	writeCertificate(t, f, "redis")
	writeCertificate(t, f, "other")
	free.Close()
	f.Exec(exec.Command("redis-server", "conf/redis.conf", "--bind", "127.0.0.1", "--port", "0", "--tls-port", port,
		"--tls-cert-file", "redis.crt", "--tls-key-file", "redis.key", "--tls-auth-clients", "no")).AwaitOutput("Ready to accept")
	redis := strings.Replace(f.Setting("DROVER_REDIS"), "redis://", "rediss://", 1)
	guard := []string{"guard", "--redis", redis, "--host", "far", "--instance", "i-1"}
	f.Start(append(guard, "--redis-ca", "other.crt", "--", "true")...).AwaitOutput("unknown authority")
	f.Run(passed, append(guard, "--redis-ca", "redis.crt", "--", "true")...)

	f.Serve("planner", "reporter", "--redis", redis, "--redis-ca", "redis.crt")
	far := f.Join("far", "--nats", issue(f, "host", "add", "far"))
	f.App(rig.Web).Apply(passed, "v1")
	f.Run(passed, "host", "rotate", "far")
	far.AwaitOutput("wrong or revoked")
}
