#include "server/query/page.h"

#include <fmt/core.h>

#include "common/error.h"
#include "common/text.h"
#include "server/store/codec.h"

namespace torchdog {
namespace {

constexpr std::uint32_t kUsualPage = 100;
constexpr std::uint32_t kLargestPage = 1000;

}  // namespace

Page::Page(std::uint32_t limit, const std::string& cursor)
    : limit_(limit == 0 ? kUsualPage : limit) {
  if (limit > kLargestPage) {
    throw UsageError(
        fmt::format("limit is {}, but a page has up to {} items", limit, kLargestPage));
  }
  if (cursor.empty()) return;
  const std::optional<std::uint64_t> number = ParseUnsigned(cursor);
  if (!number || *number > kHighest / 2)
    throw UsageError("cursor must be the `next` of an earlier reply");
  cursor_ = static_cast<std::int64_t>(*number);
}

void SetLabels(google::protobuf::Map<std::string, std::string>& to, const std::string& json,
               const std::string& runner) {
  for (const auto& [key, value] : ReadLabels(json)) to[key] = value;
  if (!runner.empty()) to["runner"] = runner;
}

}  // namespace torchdog
