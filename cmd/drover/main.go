// Drover releases software onto a fleet of plain machines without killing the
// work that runs there.
package main

import (
	"os"

	"github.com/drover-fleet/drover/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
