version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errchkjson
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$
          msg: planning is pure, and is told the time
    depguard:
      rules:
        services-stand-alone:
          files: ["**/services/**", "**/pkg/**", "**/internal/**", "!**/internal/cli/**"]
          deny:
            - pkg: github.com/drover-fleet/drover/services
              desc: services talk over NATS, and only the command line imports them
            - pkg: github.com/drover-fleet/drover/internal/cli$
              desc: the command line imports every service
          allow:
            # The compiler keeps these to the service that they belong to.
            - github.com/drover-fleet/drover/services/provisioner/internal
            - github.com/drover-fleet/drover/services/healthcheck/internal
          list-mode: lax
        planning-is-pure:
          files: ["**/internal/planning/*.go", "**/internal/fleet/*.go", "!$test"]
          deny:
            - {pkg: os, desc: planning does no I/O}
            - {pkg: net, desc: planning does no I/O}
            - {pkg: github.com/nats-io, desc: planning does no I/O}
            - {pkg: math/rand, desc: planning uses no randomness}
            - {pkg: crypto/rand, desc: planning uses no randomness}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: internal/(planning|fleet)/
        linters: [forbidigo]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/drover-fleet/drover]
