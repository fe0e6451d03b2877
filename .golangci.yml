version: "2"

run:
  timeout: 20m
  build-tags: [docs, stress]

linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    forbidigo:
      forbid:
        - {pattern: ^rapid\.Check$, msg: "use seeded.Check, which has a seed"}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Where the error of a Close matters, it is not deferred.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\('

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
