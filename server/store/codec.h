// How values are written into columns. Reading throws StoreError if one is damaged.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/labels.h"
#include "server/store/database.h"

namespace torchdog {

// The same for equal messages, whatever the order of their maps.
std::string Canonical(const google::protobuf::Message& message);

Blob Pack(const google::protobuf::Message& message);
void Unpack(const Blob& blob, google::protobuf::Message& message);

template <typename Message>
Message Unpacked(const Blob& blob) {
  Message message;
  Unpack(blob, message);
  return message;
}

Blob PackNumbers(std::span<const std::uint32_t> numbers);
std::vector<std::uint32_t> UnpackNumbers(const Blob& blob);

// Tests by the name of their outcome.
using Counts = std::map<std::string, std::uint64_t>;

std::string JsonText(const Labels& labels);
std::string JsonText(const Counts& counts);
// Empty text gives nothing.
Labels ReadLabels(const std::string& json);
Counts ReadCounts(const std::string& json);

// Durations are stored in these, which is as exact as results.json.
inline constexpr double kTicksPerSecond = 1e4;

std::int64_t UnixTime();

}  // namespace torchdog
