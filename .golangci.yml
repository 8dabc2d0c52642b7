version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
