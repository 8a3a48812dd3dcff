// Fetches a list that a server gives in pages.
#pragma once

#include <algorithm>
#include <cstdint>

#include "agent/cli/remote.h"

namespace torchdog {

// As many items as --limit says, or `usual`. `items` gives a reply's field that has them, and the
// rest of the reply is the first page's.
template <typename Reply, typename Request, typename Item>
Reply FetchPages(Remote& remote, const std::string& method, Request request,
                 const Arguments& arguments, std::uint64_t usual,
                 google::protobuf::RepeatedPtrField<Item>* (Reply::*items)()) {
  constexpr std::uint64_t kInPage = 200;
  const std::uint64_t limit =
      ReadNumber(arguments.Last("--limit", std::to_string(usual)), "--limit");
  std::uint64_t left = limit == 0 ? UINT64_MAX : limit;
  const auto fetch = [&] {
    request.set_limit(static_cast<std::uint32_t>(std::min(left, kInPage)));
    left -= request.limit();
    return remote.client().Call<Reply>(method, request);
  };
  Reply all = fetch();
  while (all.has_next() && left > 0) {
    request.set_cursor(all.next());
    Reply page = fetch();
    (all.*items)()->MergeFrom(*(page.*items)());
    page.has_next() ? all.set_next(page.next()) : all.clear_next();
  }
  return all;
}

}  // namespace torchdog
