# An example for `torchdog run --quarantine`. docs/quarantine.md describes every key.
# `torchdog quarantine add`, `extend` and `release` edit such a file, and keep its comments.

# Skipped, because it costs a stall timeout. It is still tried in one run of 20.
- id: device-assert-hang
  tests:
    - test_cuda.py::TestCuda::test_index_out_of_bounds*
    - test_cross_entropy_loss_2d_out_of_bounds_class_index*
  arch: gfx110X, gfx1151
  os: windows
  torch: ">=2.11"
  action: skip
  reason: A device-side assert never reaches the host, so synchronize() waits for ever
  link: https://example.com/issues/12
  expires: 2027-03-31
  probe_every: 20

# It runs, and only this one failure is excused. Any other still fails the job.
- id: lstm-bad-parm
  tests: test_nn.py::TestNN*::test_lstm*
  signature: "v1 failure: RuntimeError: miopenStatusBadParm"
  arch: gfx120X
  rocm: ">=7.14.0a20260531, <7.15"
  action: mute
  reason: MIOpen rejects batches over 100
  link: https://example.com/issues/34
  expires: 2027-02-28
  release_after: 10

# As pytest's -k would choose them. These can take the GPU down, so they are never probed.
- keywords: [test_graph_error, test_graph_concurrent_replay]
  labels:
    image: ubuntu22*
  action: skip
  reason: The driver does not recover
  expires: never
  probe_every: never
