# Copy this to .github/workflows/ in a PlatformIO project that has flashforest in lib_deps.
name: firmware

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  ENVIRONMENT: samd21 # one of yours, from platformio.ini

defaults:
  run:
    shell: bash -el {0} # A login shell enters the environment that has Renode.

jobs:
  models:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: firmware
          create-args: --channel conda-forge python=3.12 pip renode-cli=1.16.1
          cache-environment: true
      - run: pip install platformio
      - name: Build, within the manifest's budgets
        run: pio run --environment "$ENVIRONMENT"
      - name: Compare the models in Renode with the training library
        run: pio run --environment "$ENVIRONMENT" --target flashforest-verify
      - name: Report flash, stack and modelled cycles
        run: pio run --environment "$ENVIRONMENT" --target flashforest-report --program-arg=--html=report.html
      - uses: actions/upload-artifact@v4
        with:
          name: flashforest-report
          path: report.html
