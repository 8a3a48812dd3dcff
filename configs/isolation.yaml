# Files that need a fresh process, for the whole file or for each test. This table is built in.
# The first match wins, and rules under `isolation:` in a config file come before these.
#
# These are the files that PyTorch's own run_test.py runs with one process for each test.
- {match: test_cuda_primary_ctx.py, process: test}
- {match: test_cuda_nvml_based_avail.py, process: test}
- {match: test_cuda_trace.py, process: test}
- {match: distributed/test_c10d_*.py, process: test}
- {match: distributed/test_pg_wrapper.py, process: test}
- {match: distributed/rpc/*.py, process: test}
