#include "common/quarantine/quarantine.h"

#include <algorithm>
#include <cstring>

#include "common/quarantine/scope.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog {
namespace {

using quarantine::Entry;
using quarantine::TestPattern;

std::vector<std::uint64_t> Windows(std::string_view text) {
  constexpr std::size_t kWidth = sizeof(std::uint64_t);
  std::vector<std::uint64_t> windows(std::max(text.size() + 1, kWidth) - kWidth);
  for (std::size_t i = 0; i < windows.size(); ++i) std::memcpy(&windows[i], &text[i], kWidth);
  return windows;
}

}  // namespace

Quarantine::Quarantine(std::vector<Entry> entries) : entries_(std::move(entries)) {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    std::size_t subject = 0;
    for (const auto& text : entry.tests()) Index({i, subject++}, TestPattern::OfTests(text));
    for (const auto& text : entry.keywords()) Index({i, subject++}, TestPattern::OfKeyword(text));
    if (subject == 0) for_any_test_.push_back(i);
  }
}

void Quarantine::Index(Match place, TestPattern pattern) {
  const std::vector<std::uint64_t> windows = Windows(pattern.needle());
  const auto least_used = std::ranges::min_element(windows, {}, [this](std::uint64_t window) {
    const auto found = by_window_.find(window);
    return found == by_window_.end() ? 0 : found->second.size();
  });
  (windows.empty() ? short_needles_ : by_window_[*least_used]).push_back(patterns_.size());
  patterns_.push_back({place, std::move(pattern)});
}

std::vector<Quarantine::Match> Quarantine::Naming(std::string_view test) const {
  if (patterns_.empty() || test.empty()) return {};
  std::string id(test);
  std::ranges::replace(std::span(id).first(FileOfTest(test).size()), '\\', '/');
  const std::string upper = Uppercase(id);
  std::vector<std::size_t> candidates = short_needles_;
  for (const std::uint64_t window : Windows(upper)) {
    const auto found = by_window_.find(window);
    if (found != by_window_.end()) std::ranges::copy(found->second, std::back_inserter(candidates));
  }
  std::ranges::sort(candidates);
  candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());

  std::vector<Match> matches;
  for (const std::size_t candidate : candidates) {
    const auto& [place, pattern] = patterns_[candidate];
    if (upper.find(pattern.needle()) != std::string::npos && pattern.Matches(id)) {
      matches.push_back(place);
    }
  }
  return matches;
}

const Entry* Quarantine::Find(std::string_view test, std::string_view signature,
                              const Labels& labels, std::int64_t time) const {
  std::vector<std::size_t> candidates = for_any_test_;
  for (const Match& match : Naming(test)) candidates.push_back(match.entry);
  std::ranges::sort(candidates);
  for (const std::size_t candidate : candidates) {
    const Entry& entry = entries_[candidate];
    if ((!entry.has_signature() || entry.signature() == signature) &&
        !quarantine::HasExpired(entry, time) && quarantine::InScope(entry, labels)) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace torchdog
