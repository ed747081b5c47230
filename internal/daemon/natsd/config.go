package natsd

import (
	_ "embed"
	"errors"
	"strings"
	"text/template"

	"golang.org/x/crypto/bcrypt"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/pkg/events"
)

//go:embed accounts.conf.tmpl
var accountsTemplate string

// Accounts returns the part of a NATS server's configuration that says who may
// connect. It holds no secret, and does not change as credentials come and go.
func Accounts(password string) (string, error) {
	if password == "" {
		return "", errors.New("the server needs a password")
	}
	// The password is random, so a higher cost would only slow each connection.
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		return "", err
	}
	issuer, err := credentials.Issuer(password).PublicKey()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = template.Must(template.New("").Parse(accountsTemplate)).Execute(&text, map[string]string{
		"User": credentials.ControlUser, "Hash": string(hash), "Issuer": issuer, "Stream": events.Stream,
		"Fleet": credentials.FleetAccount, "Subscribers": credentials.SubscriberAccount,
		"Server": credentials.ServerPrefix, "Consumer": credentials.ConsumerPrefix,
	})
	return text.String(), err
}
