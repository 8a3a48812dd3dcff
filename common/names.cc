#include "common/names.h"

#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <cctype>

namespace torchdog {

std::string EnumName(const google::protobuf::EnumDescriptor& type, int number) {
  const auto* value = type.FindValueByNumber(number);
  if (value == nullptr) return "unknown";
  std::string name(value->name().substr(type.name().size() + 1));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

std::optional<int> EnumNumber(const google::protobuf::EnumDescriptor& type, std::string_view name) {
  for (int i = 1; i < type.value_count(); ++i) {
    if (EnumName(type, type.value(i)->number()) == name) return type.value(i)->number();
  }
  return std::nullopt;
}

}  // namespace torchdog
