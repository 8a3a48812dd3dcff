#include "agent/gpu_stacks/driver_log.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

using Message = pb::DriverMessage;

constexpr std::size_t kMostMessages = 60;
// ECC, remapping, NVLink, the bus and the GSP.
constexpr std::array<std::uint32_t, 7> kHardwareXids = {48, 64, 74, 79, 95, 119, 120};
constexpr std::uint32_t kXidOffTheBus = 79;

struct DriverRule {
  Message::Kind kind;
  RE2 pattern;
};

std::optional<Message> ClassifyLine(std::string_view line) {
  static const RE2 kDriver(R"(((?:\[drm\b|\bamdgpu\b|\bNVRM:).*))");
  static const RE2 kXid(R"(Xid \([^)]*\): (\d+))");
  static const RE2 kHopeless("unrecoverable state|GPU reset.* failed|ASIC reset failed");
  static const std::array<DriverRule, 5> kRules = {{
      {Message::KIND_LOST, "fallen off the bus|device lost from bus"},
      {Message::KIND_PAGE_FAULT,
       R"(page fault \(|[Pp]rocess:? .* pid:? \d|in page starting at|PROTECTION_FAULT_STATUS)"},
      {Message::KIND_RING_TIMEOUT, R"(ring \S+ timeout|Starting \S+ ring reset|Ring \S+ reset )"},
      {Message::KIND_SCHEDULER,
       R"(MES(\(\d+\))? (failed|might be)|qcm fence wait loop timeout|Failed to evict process queues)"},
      {Message::KIND_RESET,
       "GPU reset|ASIC reset failed|VRAM is lost|device wedged|device coredump file has been"},
  }};

  std::string text;
  if (!RE2::PartialMatch(line, kDriver, &text)) return std::nullopt;
  // /dev/kmsg spells out the newlines within a message.
  RE2::GlobalReplace(&text, R"(\s*\\x0a(NVRM:)?\s*)", " ");
  Message message;
  message.set_text(OneLine(Trim(text)));
  if (std::uint32_t xid = 0; RE2::PartialMatch(text, kXid, &xid)) {
    message.set_kind(xid == kXidOffTheBus ? Message::KIND_LOST : Message::KIND_XID);
    message.set_xid(xid);
    message.set_hardware(std::ranges::count(kHardwareXids, xid) > 0);
    return message;
  }
  for (const DriverRule& rule : kRules) {
    if (!RE2::PartialMatch(text, rule.pattern)) continue;
    message.set_kind(rule.kind);
    message.set_hardware(rule.kind == Message::KIND_LOST || RE2::PartialMatch(text, kHopeless));
    return message;
  }
  return std::nullopt;
}

// The same for a repeat, but not for another device or another Xid.
std::string RepeatKey(const Message& message) {
  static const RE2 kDevice(R"(([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}))");
  static const RE2 kNumber(R"(0x[0-9a-fA-F]+|\d+)");
  std::string device;
  RE2::PartialMatch(message.text(), kDevice, &device);
  std::string shape = message.text();
  RE2::GlobalReplace(&shape, kNumber, "#");
  return fmt::format("{} {} {}", device, message.xid(), shape);
}

}  // namespace

std::vector<pb::DriverMessage> ParseDriverLog(std::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::vector<Message> messages;
  std::map<std::string, std::size_t> seen;
  Message::Kind previous = Message::KIND_UNSPECIFIED;
  for (const std::string_view line : Lines(valid)) {
    std::optional<Message> message = ClassifyLine(line);
    if (!message) continue;
    // The line that names the process follows a ring timeout as well as a page fault.
    if (previous == Message::KIND_RING_TIMEOUT && message->kind() == Message::KIND_PAGE_FAULT &&
        line.find("page fault") == std::string_view::npos) {
      message->set_kind(previous);
    }
    previous = message->kind();
    const std::string key = RepeatKey(*message);
    if (!seen.contains(key)) {
      if (messages.size() >= kMostMessages && !message->hardware()) continue;
      seen[key] = messages.size();
      messages.push_back(std::move(*message));
    }
    Message& first = messages[seen[key]];
    first.set_count(first.count() + 1);
  }
  return messages;
}

}  // namespace torchdog::gpu_stacks
