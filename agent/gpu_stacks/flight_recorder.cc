#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "agent/gpu_stacks/capture.h"
#include "agent/gpu_stacks/flight_record.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

struct AwaitedRecord {
  std::uint32_t rank = 0;
  Path file;
  std::filesystem::file_time_type before;
  std::optional<std::vector<pb::Collective>> collectives;
};

std::filesystem::file_time_type WrittenAt(const Path& file) {
  std::error_code ignored;
  return std::filesystem::last_write_time(file, ignored);
}

// A rank's monitor thread polls "<stem><rank>.pipe", and answers in "<prefix><rank>".
std::optional<AwaitedRecord> AskForRecord(const GpuProcess& process) {
  const std::string stem = process.Variable("TORCH_NCCL_DEBUG_INFO_PIPE_FILE");
  std::string prefix = process.Variable("TORCH_FR_DUMP_TEMP_FILE");
  if (prefix.empty()) prefix = process.Variable("TORCH_NCCL_DEBUG_INFO_TEMP_FILE");
  if (stem.empty() || prefix.empty()) return std::nullopt;
  const std::string start = process.Expand(stem);
  for (const auto& [fd, path] : process.OpenFiles()) {
    if (!path.starts_with(start) || !path.ends_with(".pipe")) continue;
    const auto rank = ParseUnsigned(Split(path.substr(start.size()), '.').front());
    if (!rank) continue;
    const Path file = process.Expand(prefix + std::to_string(*rank));
    AwaitedRecord record{static_cast<std::uint32_t>(*rank), file, WrittenAt(file)};
    if (process.Poke(fd, 1)) return record;
  }
  return std::nullopt;
}

bool HasArrived(AwaitedRecord& record) {
  if (!record.collectives && WrittenAt(record.file) != record.before) {
    record.collectives = ParseFlightRecord(ReadFile(record.file).value_or(""), record.rank);
  }
  return record.collectives.has_value();
}

}  // namespace

pb::Snapshot CaptureCollectives(std::span<const GpuProcess> processes, const TimeLimit& limit) {
  std::vector<AwaitedRecord> records;
  for (const GpuProcess& process : processes) {
    std::optional<AwaitedRecord> record = AskForRecord(process);
    // A rank's forked children have its pipe open too.
    if (record && std::ranges::count(records, record->file, &AwaitedRecord::file) == 0) {
      records.push_back(std::move(*record));
    }
  }
  std::ranges::sort(records, {}, &AwaitedRecord::rank);
  limit.Await([&] { return std::ranges::count_if(records, HasArrived) == std::ssize(records); });

  pb::Snapshot tree;
  std::vector<std::uint32_t> silent;
  for (const AwaitedRecord& record : records) {
    if (record.collectives) {
      tree.mutable_collectives()->Add(record.collectives->begin(), record.collectives->end());
    } else {
      silent.push_back(record.rank);
    }
  }
  if (!silent.empty()) {
    tree.add_gaps(fmt::format("the flight recorder of rank {} wrote nothing readable within {}",
                              fmt::join(silent, ", "), FormatDuration(limit.length())));
  }
  return tree;
}

}  // namespace torchdog::gpu_stacks
