package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/protocol"
)

// These stand until root.go and gateway.go take their commands from the table.

func (p *program) rollbackCommand() *cobra.Command { return p.steeringCommand(protocol.VerbRollback) }

func (p *program) promoteCommand() *cobra.Command { return p.steeringCommand(protocol.VerbPromote) }
func (p *program) cancelCommand() *cobra.Command  { return p.steeringCommand(protocol.VerbCancel) }
func (p *program) restartCommand() *cobra.Command { return p.steeringCommand(protocol.VerbRestart) }

func (p *program) destroyCommand() *cobra.Command { return p.steeringCommand(protocol.VerbDestroy) }

func (p *program) resolveCommand() *cobra.Command  { return p.steeringCommand(protocol.VerbResolve) }
func (p *program) pauseCommand() *cobra.Command    { return p.steeringCommand(protocol.VerbPause) }
func (p *program) unpauseCommand() *cobra.Command  { return p.steeringCommand(protocol.VerbUnpause) }
func (p *program) cordonCommand() *cobra.Command   { return p.steeringCommand(protocol.VerbCordon) }
func (p *program) uncordonCommand() *cobra.Command { return p.steeringCommand(protocol.VerbUncordon) }
func (p *program) forceCommand() *cobra.Command    { return p.steeringCommand(protocol.VerbForce) }

func (p *program) order(string, lister, func(string) protocol.Command, *cobra.Command) *cobra.Command {
	return p.steeringCommand(protocol.VerbForget)
}
