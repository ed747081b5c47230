package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/drover-fleet/drover/test/rig"
)

// runNATS runs a server that Drover has no hand in, on a free port.
func runNATS(t *testing.T, options *server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	nats, err := server.NewServer(options)
	rig.Check(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	if !nats.ReadyForConnections(rig.Patience) {
		t.Fatal("NATS is not ready")
	}
	return nats
}

func TestClusterWithItsOwnAccounts(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	key := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		rig.Check(t, err)
		public, err := pair.PublicKey()
		rig.Check(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, issuer nkeys.KeyPair) string {
		signed, err := claims.Encode(issuer)
		rig.Check(t, err)
		return signed
	}
	operator, operatorID := key(nkeys.PrefixByteOperator)
	account, accountID := key(nkeys.PrefixByteAccount)
	_, systemID := key(nkeys.PrefixByteAccount)
	claims, resolver := jwt.NewAccountClaims(accountID), &server.MemAccResolver{}
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	rig.Check(t, resolver.Store(accountID, sign(claims, operator)))
	rig.Check(t, resolver.Store(systemID, sign(jwt.NewAccountClaims(systemID), operator)))
	nats := runNATS(t, &server.Options{
		TrustedKeys: []string{operatorID}, AccountResolver: resolver, SystemAccount: systemID, JetStream: true, StoreDir: filepath.Join(f.Dir, "store"),
	})

	type permissions struct{ Publish, Subscribe []string }
	for file, granted := range map[string]permissions{
		"control.creds": {}, "far.creds": rig.JSON[permissions](f.Run(passed, "host", "permissions", "far", "--json")),
	} {
		user, id := key(nkeys.PrefixByteUser)
		claims := jwt.NewUserClaims(id)
		claims.Pub.Allow, claims.Sub.Allow = granted.Publish, granted.Subscribe
		seed, err := user.Seed()
		rig.Check(t, err)
		text, err := jwt.FormatUserConfig(sign(claims, account), seed)
		rig.Check(t, err)
		f.Write(file, string(text))
	}
	f.Setenv("DROVER_NATS", nats.ClientURL())
	f.Setenv("DROVER_NATS_CREDS", "control.creds")
	f.Serve("planner", "reporter")
	f.Join("far", "--nats-creds", "far.creds")
	f.Write("dist/readme", "hello")
	f.App(rig.Web, "resources: {web: {artifact: ./dist}}").Apply(passed, "v1")
	wantText(t, f.Run(failed, "host", "add", "near").Stderr(), "its own accounts", "drover host permissions")
}

func TestInitRefusesAClusterThatCannotWork(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	const three = "127.0.0.1:4001,127.0.0.1:4002,127.0.0.1:4003"
	for cause, flags := range map[string][]string{
		"at least 3":           {"--nats-addr", "127.0.0.1:4001,127.0.0.2:4001"},
		"give each its own":    {"--nats-addr", three},
		"is given twice":       {"--nats-addr", "127.0.0.1:4001,127.0.0.1:4001,127.0.0.1:4003", "--route-addr", "127.0.0.1:6001,127.0.0.1:6002,127.0.0.1:6003"},
		"clients and routes":   {"--nats-addr", three, "--route-addr", "127.0.0.1:6001,127.0.0.1:6002,127.0.0.1:4001"},
		"one address for each": {"--nats-addr", three, "--route-addr", "127.0.0.1:6001"},
		`"x": write HOST:PORT`: {"--nats-addr", three, "--route-addr", "127.0.0.1:6001,127.0.0.1:6002,x"},
	} {
		wantText(t, f.Run(badUsage, append([]string{"init", "conf"}, flags...)...).Stderr(), cause)
	}
	if _, err := os.Stat(filepath.Join(f.Dir, "conf")); err == nil {
		t.Error("init wrote something")
	}
}
