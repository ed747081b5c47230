package gateway

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// issue writes a self-signed certificate, and returns a client that trusts only
// that one and asks for its name.
func issue(t *testing.T, dir, name string) (KeyPair, *http.Client) {
	public, private, err := ed25519.GenerateKey(nil)
	expect(t, err, nil)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	pair := KeyPair{CertFile: filepath.Join(dir, name+".crt"), KeyFile: filepath.Join(dir, name+".key")}
	for path, block := range map[string]*pem.Block{
		pair.CertFile: {Type: "CERTIFICATE", Bytes: der},
		pair.KeyFile:  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))},
	} {
		expect(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600), nil)
	}
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return pair, &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: name}, ForceAttemptHTTP2: true, DisableKeepAlives: true,
	}}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shop, shopClient := issue(t, dir, "shop.test")
	blog, blogClient := issue(t, dir, "blog.test")
	p := startPlanner(t)
	g := start(t, p.conn, Config{Certificates: []KeyPair{shop, blog}})
	p.send(table{"a": open(listen(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, " ", r.Header.Get("X-Forwarded-Proto"))
	}))})
	request := must(http.NewRequest(http.MethodGet, "https://"+g.addr, nil))
	const served = "200 HTTP/1.1 https"

	response, err := shopClient.Do(request)
	expect(t, err, nil)
	response.Body.Close()
	expect(t, response.Proto, "HTTP/2.0")
	expect(t, outcome(blogClient, request), served)

	expect(t, os.WriteFile(blog.KeyFile, nil, 0o600), nil)
	g.log.await(t, "cannot load a TLS certificate")
	expect(t, outcome(blogClient, request), served)

	_, renewedClient := issue(t, dir, "blog.test")
	g.log.await(t, "loaded a renewed TLS certificate")
	expect(t, outcome(renewedClient, request), served)
}
