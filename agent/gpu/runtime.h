// HIP and the CUDA driver, behind the few calls that torchdog makes. Any of them may block for
// ever, so only the GPU helper uses this.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "agent/gpu/library.h"
#include "proto/gpu_helper.pb.h"

namespace torchdog {

// A function throws MachineError if the library lacks what it needs.
class Runtime {
 public:
  // The vendors agree on these.
  using Status = int;
  static constexpr Status kSuccess = 0;
  static constexpr Status kOutOfMemory = 2;
  static constexpr Status kInUse = 46;  // CUDA, by another process in exclusive mode.
  using Memory = std::uintptr_t;

  virtual ~Runtime() = default;

  // Adds the source, the devices and the versions, or a gap.
  virtual void List(pb::Inventory& inventory) = 0;
  // Of MIOpen or cuDNN.
  virtual void AddLibraryVersions(Library::Search& search, pb::Inventory& inventory) = 0;

  virtual Status Count(int& count) = 0;
  virtual Status Select(int device) = 0;
  virtual Status Allocate(std::size_t bytes, Memory& memory) = 0;
  virtual Status Fill(Memory memory, std::size_t bytes, unsigned char value) = 0;
  virtual Status Synchronize() = 0;
  virtual Status CopyBack(Memory memory, std::span<unsigned char> to) = 0;
  virtual Status Free(Memory memory) = 0;
  virtual std::string Describe(Status status) = 0;
};

// Null if it is not installed.
std::unique_ptr<Runtime> LoadHip(Library::Search& search);
std::unique_ptr<Runtime> LoadCuda(Library::Search& search);

// Allocates, fills, copies back and compares. The device's mask must be set already.
void ProbeDevice(Runtime& runtime, const pb::Device& device, pb::GpuReply& reply);

}  // namespace torchdog
