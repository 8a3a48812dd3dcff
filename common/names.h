// The public spelling of the data model's enums: OUTCOME_TIMED_OUT is "timed_out".
#pragma once

#include <google/protobuf/generated_enum_reflection.h>

#include <optional>
#include <string>
#include <string_view>

namespace torchdog {

// "unknown" for a number that this release has no name for.
std::string EnumName(const google::protobuf::EnumDescriptor& type, int number);
std::optional<int> EnumNumber(const google::protobuf::EnumDescriptor& type, std::string_view name);

template <typename Enum>
std::string Name(Enum value) {
  return EnumName(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

template <typename Enum>
std::optional<Enum> FromName(std::string_view name) {
  const auto number = EnumNumber(*google::protobuf::GetEnumDescriptor<Enum>(), name);
  return number ? std::optional(static_cast<Enum>(*number)) : std::nullopt;
}

}  // namespace torchdog
