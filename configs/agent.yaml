# An example for `torchdog agent --config`. Relative paths are relative to this file.

server: ci.example.com:7878
token_file: token      # A token for running. Without this key, TORCHDOG_TOKEN is used.
tls: true              # Or tls_ca: FILE, to trust only your own authority.

# name: mi300-4        # By default RUNNER_NAME, else the host name. Each agent needs its own.
work_dir: /var/lib/torchdog
keep_runs: 20          # Run folders that the server does not have are kept as well.
probe_interval: 1m

# Runners share a cell only if their labels are the same, so keep racks and the like out of these.
labels:
  config: default

environments:
  # It serves only the versions that it has.
  - name: stable
    python: /opt/torch-2.10/bin/python
    labels:
      rocm: 7.1.1      # In place of what is detected.

  # It serves any torch and ROCm, because its set-up step installs them. The step is a list of
  # words, and finds the versions in TORCHDOG_WANT_TORCH and TORCHDOG_WANT_ROCM.
  - name: nightly
    python: /var/lib/torchdog/nightly/bin/python
    setup: [/opt/torchdog/examples/install-nightly.sh]
    setup_timeout: 30m

suites:
  - name: canary
    directory: /opt/torchdog/examples/canary

  - name: pytorch
    directory: /opt/pytorch
    args: [test/test_nn.py, test/test_torch.py, -k, not large]
    variables:
      PYTORCH_TEST_WITH_ROCM: "1"
    options:           # As in the config file of `torchdog run`.
      launcher: pytorch
      stall_timeout: 90s
      deadline: 4h
