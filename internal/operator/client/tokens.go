package client

import (
	"context"
	"errors"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/bus"
)

// CreateToken makes a token for the HTTP API.
func (c Client) CreateToken(ctx context.Context, grant token.Grant) (token.Issued, error) {
	if err := grant.Check(); err != nil {
		return token.Issued{}, InvalidError{err}
	}
	issued, err := token.Store{JetStream: c.JetStream}.Create(ctx, grant)
	if errors.Is(err, token.ErrExists) {
		err = bus.RemoteError(err.Error())
	}
	return issued, err
}

// Tokens lists the tokens.
func (c Client) Tokens(ctx context.Context) ([]token.Token, error) {
	return token.Store{JetStream: c.JetStream}.List(ctx)
}

// RevokeToken ends a token.
func (c Client) RevokeToken(ctx context.Context, name string) error {
	err := token.Store{JetStream: c.JetStream}.Revoke(ctx, name)
	if errors.Is(err, token.ErrNotFound) {
		return UnknownError{err}
	}
	return err
}
