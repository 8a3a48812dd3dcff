// Protobuf messages on a byte stream, each after its length.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace torchdog {

inline std::string Framed(const google::protobuf::MessageLite& message) {
  const auto length = static_cast<std::uint32_t>(message.ByteSizeLong());
  std::string frame(sizeof length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  message.AppendToString(&frame);
  return frame;
}

class FrameReader {
 public:
  void Add(std::string_view bytes) { buffer_.append(bytes); }
  bool empty() const { return buffer_.empty(); }

  // False until a whole message has arrived.
  bool Next(google::protobuf::MessageLite& message) {
    std::uint32_t length = 0;
    if (buffer_.size() < sizeof length) return false;
    std::memcpy(&length, buffer_.data(), sizeof length);
    if (buffer_.size() - sizeof length < length) return false;
    message.ParseFromArray(buffer_.data() + sizeof length, static_cast<int>(length));
    buffer_.erase(0, sizeof length + length);
    return true;
  }

 private:
  std::string buffer_;
};

}  // namespace torchdog
