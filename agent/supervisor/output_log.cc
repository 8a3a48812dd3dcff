#include "agent/supervisor/output_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kNumberDigits = 8;

}  // namespace

void CappedText::Add(std::string_view bytes) {
  const std::size_t for_head = size_ < kHeadBytes ? std::min(kHeadBytes - size_, bytes.size()) : 0;
  size_ += bytes.size();
  head_.append(bytes.substr(0, for_head));
  tail_.append(bytes.substr(for_head));
  if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
}

void CappedText::Skip(std::uint64_t count) {
  if (count > 0) tail_.clear();
  size_ += count;
}

std::string CappedText::Text() const {
  const std::string tail = tail_.substr(tail_.size() - std::min(tail_.size(), kTailBytes));
  const std::uint64_t cut = size_ - head_.size() - tail.size();
  return Printable(head_ + (cut > 0 ? fmt::format("\n[... {} bytes cut ...]\n", cut) : "") + tail);
}

void OutputLog::Add(std::string_view bytes, const std::function<void(std::string_view)>& echo) {
  const auto keep = [&](std::size_t count) {
    const std::string_view text = bytes.substr(0, count);
    bytes.remove_prefix(text.size());
    if (text.empty()) return;
    pieces_[current_].Add(text);
    if (echo) echo(text);
  };
  std::string joined;
  if (!undecided_.empty()) bytes = joined = std::exchange(undecided_, {}).append(bytes);

  while (!bytes.empty()) {
    keep(bytes.find(marker_.front()));
    if (!marker_.starts_with(bytes.substr(0, marker_.size()))) {
      keep(1);
    } else if (bytes.size() < marker_.size() + kNumberDigits) {
      undecided_ = bytes;
      return;
    } else if (const auto number = ParseUnsigned(bytes.substr(marker_.size(), kNumberDigits), 16)) {
      current_ = static_cast<std::uint32_t>(*number);
      bytes.remove_prefix(marker_.size() + kNumberDigits);
    } else {
      keep(marker_.size());
    }
  }
}

void OutputLog::ForgetBefore(std::uint32_t activity) {
  pieces_.erase(pieces_.begin(), pieces_.lower_bound(activity));
}

}  // namespace torchdog
