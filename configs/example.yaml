# An example for --config. Every key is optional, and any flag can be a key here.

stall_timeout: 90s
test_timeout: 20m
retries: 1

labels:
  config: inductor

# The first rule that sets a limit wins. A pattern for a file or a class covers its tests.
timeouts:
  - match: test_cpp_extensions_jit.py
    test_timeout: 1h
  - match: distributed/*.py
    stall_timeout: 4m

# These come before the built-in table, isolation.yaml. The process is file, test or shared.
isolation:
  - match: inductor/test_torchinductor*.py
    process: file

# These add to the built-in table, frames.yaml, which explains each list.
frames:
  gpu_wait:
    - function: '^my_runtime_wait$'
  idle:
    - module: '^libmy_profiler\.so'

# These come before the built-in table, errors.yaml.
errors:
  - family: flash_attention
    match: 'aotriton|FlashAttention'
