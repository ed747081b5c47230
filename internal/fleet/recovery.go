package fleet

import "github.com/drover-fleet/drover/internal/protocol"

// RecoveryReason says why a fleet that is recovering does so.
func (m *Meta) RecoveryReason() string {
	if m.RecoveryCause != "" {
		return "the fleet is recovering since " + m.RecoveryCause
	}
	return "the fleet has been restored from a backup"
}

// CheckRecovered refuses to begin anything while the fleet is recovering.
func (m *Meta) CheckRecovered() error {
	if m.Recovering {
		return protocol.Conflict.Errorf("%s, and its hosts have yet to say what they run; `drover status` names them", m.RecoveryReason())
	}
	return nil
}
