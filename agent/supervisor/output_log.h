// A worker's output, cut into one piece for each activity. Output and messages travel separately,
// so the plugin writes a numbered marker into the output wherever an activity begins.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace torchdog {

// Keeps the two ends of however much it is given.
class CappedText {
 public:
  static constexpr std::size_t kHeadBytes = 8 << 10;
  static constexpr std::size_t kTailBytes = 40 << 10;

  void Add(std::string_view bytes);
  // Stands for bytes that were never read.
  void Skip(std::uint64_t count);
  // Printable, with a note of what was cut.
  std::string Text() const;

 private:
  std::string head_;
  std::string tail_;
  std::uint64_t size_ = 0;
};

class OutputLog {
 public:
  explicit OutputLog(std::string marker) : marker_(std::move(marker)) {}

  // `echo` gets everything but the markers.
  void Add(std::string_view bytes, const std::function<void(std::string_view)>& echo);

  // Activities are numbered from 0, which is start-up.
  CappedText& Of(std::uint32_t activity) { return pieces_[activity]; }
  void ForgetBefore(std::uint32_t activity);

 private:
  std::string marker_;
  std::string undecided_;  // It may be the start of a marker.
  std::uint32_t current_ = 0;
  std::map<std::uint32_t, CappedText> pieces_;
};

}  // namespace torchdog
