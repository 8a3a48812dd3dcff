#include "agent/gpu_stacks/flight_record.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/gpu_stacks/pickle.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

constexpr std::size_t kCollectivesKept = 4;
constexpr int kMostCallerFrames = 12;
constexpr std::size_t kWidestSizes = 120;

std::string TensorSizes(const Pickle::Value& tensors) {
  std::string text;
  for (const Pickle::Value* tensor : tensors.items) {
    if (text.size() > kWidestSizes) break;
    std::vector<std::int64_t> sizes;
    sizes.reserve(tensor->items.size());
    for (const Pickle::Value* size : tensor->items) sizes.push_back(size->number);
    text += fmt::format("{}[{}]", text.empty() ? "" : " ", fmt::join(sizes, ","));
  }
  return Ellipsize(text, kWidestSizes);
}

pb::Collective ToCollective(const Pickle::Value& entry, std::uint32_t rank) {
  pb::Collective collective;
  collective.set_rank(rank);
  // Its name, which is a number, and then a description that is often "undefined".
  const auto& group = entry["process_group"].items;
  if (!group.empty()) {
    const std::string& description = group.back()->text;
    const bool described = !description.empty() && description != "undefined";
    collective.set_group(described ? description : group.front()->text);
  }
  const char* counter = entry["is_p2p"].number != 0 ? "p2p_seq_id" : "collective_seq_id";
  collective.set_sequence(static_cast<std::uint64_t>(entry[counter].number));
  collective.set_name(entry["profiling_name"].text);
  collective.set_state(entry["state"].text);
  collective.set_sizes(TensorSizes(entry["input_sizes"]));
  for (const Pickle::Value* caller : entry["frames"].items) {
    if (collective.frames_size() == kMostCallerFrames) break;
    const std::string& file = (*caller)["filename"].text;
    // With TORCH_NCCL_TRACE_CPP_STACK, dozens of C++ frames come first.
    if (!file.ends_with(".py") && !file.starts_with('<')) continue;
    pb::Frame& frame = *collective.add_frames();
    frame.set_kind(pb::Frame::KIND_PYTHON);
    frame.set_function((*caller)["name"].text);
    frame.set_file(file);
    frame.set_line(static_cast<std::uint32_t>((*caller)["line"].number));
  }
  return collective;
}

}  // namespace

std::optional<std::vector<pb::Collective>> ParseFlightRecord(std::string_view bytes,
                                                             std::uint32_t rank) {
  const Pickle pickle(bytes);
  if (pickle.root() == nullptr) return std::nullopt;
  const auto& entries = (*pickle.root())["entries"].items;
  const auto unfinished = std::ranges::find_if(
      entries, [](const Pickle::Value* entry) { return (*entry)["state"].text != "completed"; });
  const auto finished = static_cast<std::size_t>(unfinished - entries.begin());
  const std::size_t before = unfinished == entries.end() ? kCollectivesKept : 1;

  std::vector<pb::Collective> collectives;
  for (std::size_t i = finished - std::min(finished, before);
       i < entries.size() && collectives.size() < kCollectivesKept; ++i) {
    collectives.push_back(ToCollective(*entries[i], rank));
  }
  return collectives;
}

}  // namespace torchdog::gpu_stacks
