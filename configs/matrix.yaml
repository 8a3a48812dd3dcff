# An example for `torchdog submit`. Only `matrix` is needed, and in it only `suite`.

# run: nightly-20260531  # By default a new key is made up.
priority: 0              # Higher goes first.
expire: 2h               # How long a cell waits while no runner can serve it.
most_runners: 4          # For each cell.

matrix:
  suite: [canary, pytorch]
  arch: [gfx942, gfx1151, gfx110X]
  torch: ["2.9", "2.10"]
  rocm: 7.14.0a20260531
  exclude:
    - {arch: gfx110X, torch: "2.9"}
  include:
    - {suite: canary, arch: sm_90, torch: "2.10"}
