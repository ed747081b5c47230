package api

import "github.com/drover-fleet/drover/internal/auth/token"

func (s *server) listTokens(c *call) error {
	tokens, err := s.fleet.Tokens(c.Context())
	if err != nil {
		return err
	}
	return reply(c, tokens)
}

func (s *server) createToken(c *call) error {
	grant, err := decode[token.Grant](c)
	if err != nil {
		return err
	}
	issued, err := s.fleet.CreateToken(c.Context(), grant)
	if err != nil {
		return err
	}
	return reply(c, issued)
}

func (s *server) revokeToken(c *call) error {
	if err := s.fleet.RevokeToken(c.Context(), c.PathValue("name")); err != nil {
		return err
	}
	return c.done()
}
