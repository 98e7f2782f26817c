name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # Debian, because Ubuntu has Chromium only as a snap.
      image: python:3.11-bookworm
      # Loader workers pass batches through shared memory, and tests leave killed processes to be reaped.
      options: --shm-size 2g --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/system-packages
      - name: Install PyTorch without CUDA, which saves several GB
        run: |
          python -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu --no-deps torch
      - run: make test
