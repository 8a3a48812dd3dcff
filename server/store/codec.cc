#include "server/store/codec.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <zstd.h>

#include <ctime>
#include <memory>
#include <nlohmann/json.hpp>

#include "proto/stored.pb.h"

namespace torchdog {
namespace {

constexpr int kLevel = 3;
constexpr std::size_t kLargestMessage = 1 << 30;

[[noreturn]] void Damaged() { throw StoreError("the database holds a damaged value", false); }

template <typename Map>
Map ReadMap(const std::string& json) {
  try {
    return json.empty() ? Map() : nlohmann::json::parse(json).get<Map>();
  } catch (const nlohmann::json::exception&) {
    Damaged();
  }
}

}  // namespace

std::string Canonical(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream target(&bytes);
    google::protobuf::io::CodedOutputStream stream(&target);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return bytes;
}

Blob Pack(const google::protobuf::Message& message) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  const std::string plain = message.SerializeAsString();
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  // With that much room it cannot fail.
  packed.resize(ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), plain.data(),
                                  plain.size(), kLevel));
  return {std::move(packed)};
}

void Unpack(const Blob& blob, google::protobuf::Message& message) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const std::string& packed = blob.bytes;
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kLargestMessage) Damaged();
  std::string plain(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), plain.data(), size, packed.data(), packed.size()) !=
          size ||
      !message.ParseFromString(plain)) {
    Damaged();
  }
}

Blob PackNumbers(std::span<const std::uint32_t> numbers) {
  pb::Numbers packed;
  for (std::int64_t previous = 0; const std::int64_t number : numbers) {
    packed.add_steps(number - std::exchange(previous, number));
  }
  return Pack(packed);
}

std::vector<std::uint32_t> UnpackNumbers(const Blob& blob) {
  const auto packed = Unpacked<pb::Numbers>(blob);
  std::vector<std::uint32_t> numbers;
  numbers.reserve(static_cast<std::size_t>(packed.steps_size()));
  for (std::int64_t number = 0; const std::int64_t step : packed.steps()) {
    numbers.push_back(static_cast<std::uint32_t>(number += step));
  }
  return numbers;
}

std::string JsonText(const Labels& labels) { return nlohmann::json(labels).dump(); }
std::string JsonText(const Counts& counts) { return nlohmann::json(counts).dump(); }
Labels ReadLabels(const std::string& json) { return ReadMap<Labels>(json); }
Counts ReadCounts(const std::string& json) { return ReadMap<Counts>(json); }

std::int64_t UnixTime() { return std::time(nullptr); }

}  // namespace torchdog
