package webhook

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Secret signs deliveries as https://www.standardwebhooks.com specifies.
type Secret []byte

func newSecret() Secret {
	secret := make(Secret, sha256.Size)
	rand.Read(secret)
	return secret
}

// Reveal returns the secret in the form that receivers' libraries take.
func (s Secret) Reveal() string { return "whsec_" + base64.StdEncoding.EncodeToString(s) }

// Sign returns the headers that vouch for a body. The id must hold no dot.
func (s Secret) Sign(id string, at time.Time, body []byte) http.Header {
	mac := hmac.New(sha256.New, s)
	fmt.Fprintf(mac, "%s.%d.%s", id, at.Unix(), body)
	return http.Header{
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
}
