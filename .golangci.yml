version: "2"
run:
  build-tags: [lab]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, unconvert, usestdlibvars]
  disable: [govet] # make lint runs go vet itself
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
