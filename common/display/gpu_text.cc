#include "common/display/gpu_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "common/kernel_name.h"
#include "common/text.h"

namespace torchdog {
namespace {

using GpuState = pb::GpuState;

constexpr std::size_t kBriefWaveGroups = 3;
constexpr std::size_t kBriefWaveFrames = 6;
constexpr std::size_t kBriefDispatches = 3;
constexpr std::size_t kBriefDriverMessages = 8;
constexpr std::size_t kBriefGpuNameWidth = 90;
constexpr std::size_t kBriefDriverWidth = 200;
constexpr std::size_t kWidestGpuColumn = 44;

// Lines, of which a terminal gets the first `most`.
std::string Listing(const std::vector<std::string>& lines, std::size_t most,
                    std::string_view indent, const Style& style) {
  const bool cut = style.brief && !style.uncut && lines.size() > most + 1;
  std::string text;
  for (std::size_t i = 0; i < (cut ? most : lines.size()); ++i) text += lines[i];
  return cut ? fmt::format("{}{}... {} more\n", text, indent, lines.size() - most) : text;
}

// A PyTorch kernel's template arguments run to thousands of characters.
std::string GpuName(const std::string& name, const Style& style) {
  if (!style.brief || name.size() <= kWidestGpuColumn) return OneLine(name);
  const std::string plain = KernelName(name);
  return Ellipsize(OneLine(plain.empty() ? name : plain), kBriefGpuNameWidth);
}

std::string GpuPlace(const pb::Frame& frame, const Style& style) {
  std::vector<std::string> parts;
  if (!frame.file().empty()) {
    parts.push_back(
        fmt::format("{}:{}", style.brief ? Basename(frame.file()) : frame.file(), frame.line()));
  }
  if (frame.offset() != 0 && (parts.empty() || !style.brief)) {
    parts.push_back(fmt::format("{:#x}", frame.offset()));
  }
  if (!frame.module().empty() && !style.brief) parts.push_back(frame.module());
  return OneLine(fmt::to_string(fmt::join(parts, " ")));
}

std::string FormatWaves(const GpuState::Waves& waves, std::string_view noun, const Style& style) {
  std::string text =
      fmt::format("    {} of {}", Plural(waves.count(), noun), GpuName(waves.kernel(), style));
  if (!waves.exception().empty()) text += ", " + style.Red(OneLine(waves.exception()));
  if (!style.brief) text += ", such as " + OneLine(waves.example());

  std::size_t width = 0;
  for (const pb::Frame& frame : waves.frames()) {
    const std::size_t size = GpuName(frame.function(), style).size();
    if (size <= kWidestGpuColumn) width = std::max(width, size);
  }
  std::vector<std::string> lines;
  for (const pb::Frame& frame : waves.frames()) {
    const std::string name = GpuName(frame.function(), style);
    const std::string place = GpuPlace(frame, style);
    lines.push_back(place.empty()
                        ? fmt::format("      {}\n", name)
                        : fmt::format("      {:<{}}  {}\n", name, width, style.Dim(place)));
  }
  return text + ":\n" + Listing(lines, kBriefWaveFrames, "      ", style);
}

std::string GpuHeading(const pb::Process& process, const Style& style) {
  const GpuState& state = process.gpu();
  std::string who = fmt::format("GPU of process {}", process.pid());
  if (process.has_rank()) who += fmt::format(" (rank {})", process.rank());
  if (state.status() == GpuState::STATUS_BUSY) {
    return style.Bold(fmt::format("{}, busy, as {} saw it:", who, OneLine(state.source())));
  }
  if (state.status() == GpuState::STATUS_IDLE) {
    return fmt::format("{}, idle: {} saw no kernel running.", who, OneLine(state.source()));
  }
  return who + ", unavailable:";
}

// A terminal gets only what is out of the ordinary.
std::string FormatDevices(const GpuState& state, const Style& style) {
  std::string text;
  for (const GpuState::Queue& queue : state.queues()) {
    const std::uint64_t pending = queue.write() - std::min(queue.read(), queue.write());
    if (style.brief && (pending == 0 || state.status() == GpuState::STATUS_BUSY)) continue;
    text += "    " + OneLine(fmt::format("Queue {} ({})", queue.id(), queue.type()));
    text += queue.has_write() ? fmt::format(": {} pending\n", Plural(pending, "packet")) : "\n";
  }
  for (const GpuState::Agent& agent : state.agents()) {
    if (style.brief) break;
    text +=
        fmt::format("    {}\n", OneLine(fmt::format("Device {}: {} ({}) at {}", agent.id(),
                                                    agent.name(), agent.arch(), agent.location())));
  }
  return text;
}

std::string DescribeCollective(const pb::Collective& collective, const Style& style) {
  std::string text = fmt::format("{} #{} of group {}", collective.name(), collective.sequence(),
                                 collective.group());
  if (!collective.sizes().empty()) text += " on " + collective.sizes();
  text += ", " + collective.state();
  const auto caller = std::ranges::find_if(collective.frames(), [](const pb::Frame& frame) {
    return frame.file().find("/torch/distributed/") == std::string::npos;
  });
  if (caller != collective.frames().end()) {
    text += fmt::format(", from {} ({})", caller->function(), GpuPlace(*caller, style));
  }
  return OneLine(text);
}

}  // namespace

std::string FormatGpuState(const pb::Process& process, const Style& style) {
  if (!process.has_gpu()) return "";
  const GpuState& state = process.gpu();
  std::vector<std::string> groups;
  for (const GpuState::Waves& waves : state.waves()) {
    groups.push_back(FormatWaves(waves, state.source() == "cuda-gdb" ? "warp" : "wave", style));
  }
  std::vector<std::string> dispatches;
  for (const GpuState::Dispatch& dispatch : state.dispatches()) {
    dispatches.push_back(fmt::format("    Launched {} with grid {}, group {}\n",
                                     GpuName(dispatch.kernel(), style), OneLine(dispatch.grid()),
                                     OneLine(dispatch.workgroup())));
  }
  std::string text = fmt::format("  {}\n", GpuHeading(process, style));
  text += Listing(groups, kBriefWaveGroups, "    ", style);
  text += Listing(dispatches, kBriefDispatches, "    ", style);
  text += FormatDevices(state, style);
  for (const std::string& gap : state.gaps()) {
    text += fmt::format("    {}\n", style.Yellow(fmt::format("({})", OneLine(gap))));
  }
  return text;
}

std::string FormatDriverLog(const pb::Snapshot& snapshot, const Style& style) {
  if (snapshot.driver_log().empty()) return "";
  std::vector<pb::DriverMessage> messages(snapshot.driver_log().begin(),
                                          snapshot.driver_log().end());
  // So that these are not the ones that get cut.
  if (style.brief) std::ranges::stable_partition(messages, &pb::DriverMessage::hardware);
  std::vector<std::string> lines;
  for (const pb::DriverMessage& message : messages) {
    std::string line =
        Ellipsize(OneLine(message.text()), style.brief ? kBriefDriverWidth : SIZE_MAX);
    if (message.count() > 1) line += fmt::format(" (and {} like it)", message.count() - 1);
    if (message.hardware()) line += style.Red(" <- points at the machine");
    lines.push_back(fmt::format("    {}\n", line));
  }
  return "  The GPU driver's log since the test began, for the whole machine:\n" +
         Listing(lines, kBriefDriverMessages, "    ", style);
}

std::string FormatCollectives(const pb::Snapshot& snapshot, const Style& style) {
  // A rank is at its first collective that is not completed, or else past its last.
  std::map<std::uint32_t, const pb::Collective*> positions;
  std::string history;
  for (const pb::Collective& collective : snapshot.collectives()) {
    const pb::Collective*& position = positions[collective.rank()];
    if (position == nullptr || position->state() == "completed") position = &collective;
    history +=
        fmt::format("    Rank {}: {}\n", collective.rank(), DescribeCollective(collective, style));
  }
  if (positions.empty()) return "";
  std::map<std::string, std::vector<std::uint32_t>> ranks_at;
  for (const auto& [rank, at] : positions) ranks_at[DescribeCollective(*at, style)].push_back(rank);
  std::vector<std::pair<std::string, std::vector<std::uint32_t>>> groups(ranks_at.begin(),
                                                                         ranks_at.end());
  // The smallest group is usually the one at fault.
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.second.size(); });

  std::string text = "  Where each rank is, from PyTorch's flight recorder:\n";
  for (const auto& [where, ranks] : groups) {
    text += fmt::format("    {} {}: {}\n", ranks.size() > 1 ? "Ranks" : "Rank",
                        fmt::join(ranks, ", "), where);
  }
  return style.brief ? text : text + "  The last collectives of each rank:\n" + history;
}

}  // namespace torchdog
