#include "common/error_families.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(ErrorFamilies, NamesEachLibraryAndFault) {
  const ErrorFamilies families = ErrorFamilies::BuiltIn();
  for (const auto& [text, family] :
       {std::pair("RuntimeError: miopenStatusUnknownError", "miopen"),
        {"MIOpen(HIP): Error [EvaluateInvokers] failed", "miopen"},
        {"RuntimeError: cuDNN error: CUDNN_STATUS_NOT_SUPPORTED", "cudnn"},
        {"CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`", "cublas"},
        {"gemm.cu:1 in function gemm: cuBLAS Error: the operation failed", "cublas"},
        {"CUDA error: HIPBLAS_STATUS_INVALID_VALUE when calling `hipblasSgemm`", "rocblas"},
        {"CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasLtMatmul`", "hipblaslt"},
        {"rocBLAS error: Cannot read TensileLibrary.dat", "rocblas"},
        {"DistBackendError: NCCL error in: Utils.cpp:1, ncclSystemError", "nccl"},
        {"RCCL failure: 'invalid usage'", "rccl"},
        {"torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB", "out_of_memory"},
        {"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`", "out_of_memory"},
        {"Memory access fault by GPU node-2 (Agent handle: 0x1) on address (nil).",
         "gpu_memory_fault"},
        {"aborting with error : HSA_STATUS_ERROR_EXCEPTION: code: 0x1016", "gpu_assert"},
        {"aborting with error : HSA_STATUS_ERROR_INVALID_PACKET_FORMAT", "hsa"},
        {"HIP error: invalid device function", "no_kernel_image"},
        {"HIP error: invalid argument", "gpu_runtime"},
        {"AssertionError: Tensor-likes are not close!", ""}}) {
    EXPECT_EQ(families.Of(text), family) << text;
  }
}

TEST(ErrorFamilies, OnlyATestsOwnErrorIsSticky) {
  const ErrorFamilies families = ErrorFamilies::BuiltIn();
  for (const auto& [message, sticky] :
       {std::pair("RuntimeError: HIP error: unspecified launch failure\nmore", true),
        {"torch.AcceleratorError: CUDA error: device-side assert triggered", true},
        {"RuntimeError: CUDA error: misaligned address", true},
        {"RuntimeError: HIP error: invalid argument", false},
        {"torch.OutOfMemoryError: CUDA out of memory.", false},
        {"AssertionError: 'device-side assert triggered' not found in ''", false},
        {"assert 'device-side assert triggered' in ''", false},
        {"RuntimeError: Process 1 exited with error:\nCUDA error: misaligned address", false}}) {
    EXPECT_EQ(families.IsSticky(message), sticky) << message;
  }
}

}  // namespace
}  // namespace torchdog
