// Package trust reads the certificate authorities that a TLS peer is held to.
package trust

import (
	"crypto/x509"
	"fmt"
	"os"
)

// Pool returns the certificates in a PEM file.
func Pool(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}
