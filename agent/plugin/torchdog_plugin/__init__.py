"""The pytest side of torchdog. It needs only pytest and the standard library.

The supervisor writes this package to a scratch folder. `torchdog run` loads its module `run`, and
`torchdog exec` its module `watch`. docs/architecture.md describes the protocol.
"""
