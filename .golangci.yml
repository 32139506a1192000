version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Validation errors begin with the name of the field at fault.
      - linters: [staticcheck, revive]
        path: ^(config|rules)\.go$
        text: ST1005|error-strings

formatters:
  enable:
    - gofmt
