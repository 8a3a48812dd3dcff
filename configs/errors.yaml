# Families of errors. This table is built in; rules under `errors:` in a config file come before it.
#
# `match` is a regular expression (RE2), and the first rule that it is found by wins. An error that is
# `sticky` leaves the process's GPU context dead, so every later call fails too. ROCm builds of
# PyTorch may say "CUDA" for "HIP".

- family: gpu_memory_fault
  sticky: true
  match: '(HIP|CUDA) error: (an illegal memory access|misaligned address|invalid address space)|(hip|cuda)ErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS|Error \[(HIP|CUDA)\]:.*illegal memory access'
- family: gpu_memory_fault
  match: 'Memory access fault by GPU node|HSA_STATUS_ERROR_MEMORY_(APERTURE_VIOLATION|FAULT)'
- family: gpu_assert
  sticky: true
  match: 'device-side assert triggered|(hip|cuda)ErrorAssert'
- family: gpu_assert
  match: 'HSA_STATUS_ERROR_EXCEPTION'
- family: gpu_hardware
  sticky: true
  match: 'uncorrectable (ECC|NVLink) error'
- family: gpu_hardware
  match: 'HW Exception by GPU node'
- family: gpu_launch_failure
  sticky: true
  match: '(HIP|CUDA) error: (unspecified launch failure|the launch timed out|an illegal instruction|hardware stack error|invalid program counter)|(hip|cuda)ErrorLaunch(Failure|Time[Oo]ut)'

- family: out_of_memory
  match: "(HIP|CUDA) (error: )?out of memory|OutOfMemory|HSA_STATUS_ERROR_OUT_OF_RESOURCES|_STATUS_ALLOC_FAILED|miopenStatusAllocFailed|can't allocate memory|std::bad_alloc|\\bMemoryError\\b"
- family: no_kernel_image
  match: 'no kernel image is available|invalid device function|hipErrorNoBinaryForGpu|HSA_STATUS_ERROR_INVALID_ISA'
- family: no_gpu
  match: 'No (HIP|CUDA) GPUs are available|no (ROCm|CUDA)-capable device|Found no NVIDIA driver'

- family: miopen
  match: 'miopenStatus[A-Z]|MIOpen(\(\w+\):)? Error'
- family: hipblaslt
  match: '(?i)(hip|roc)blaslt.*\berror|HIPBLAS_STATUS_.*hipblasLt'
- family: rocblas
  match: '(?i)rocblas_status_|rocBLAS error|HIPBLAS_STATUS_'
- family: cudnn
  match: 'CUDNN_STATUS_|cuDNN (Frontend )?error'
- family: cublas
  match: 'CUBLAS_STATUS_|(?i)cuBLAS(Lt)? error'
- family: rccl
  match: 'RCCL (error|failure|WARN)|NCCL error.*Hip\.cpp'
- family: nccl
  match: 'NCCL (error|communicator was aborted)|nccl(UnhandledCuda|System|Internal|Remote)Error|ncclInvalid(Usage|Argument)|Watchdog caught collective operation timeout'

- family: hsa
  match: 'HSA_STATUS_ERROR'
- family: gpu_runtime
  match: '(HIP|CUDA)( driver)? error: '
