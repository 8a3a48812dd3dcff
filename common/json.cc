#include "common/json.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "common/names.h"

namespace torchdog {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

double ToMicro(double value) { return std::round(value * 1e6) / 1e6; }

// `index` is -1 for a field that is not repeated.
Json ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  using R = google::protobuf::Reflection;
  const R& reflection = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return index < 0 ? (reflection.*single)(message, field)
                     : (reflection.*repeated)(message, field, index);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return get(&R::GetBool, &R::GetRepeatedBool);
    case FieldDescriptor::CPPTYPE_INT32:
      return get(&R::GetInt32, &R::GetRepeatedInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return get(&R::GetInt64, &R::GetRepeatedInt64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return get(&R::GetUInt32, &R::GetRepeatedUInt32);
    case FieldDescriptor::CPPTYPE_UINT64: {
      const std::uint64_t value = get(&R::GetUInt64, &R::GetRepeatedUInt64);
      const bool is_address = field->type() == FieldDescriptor::TYPE_FIXED64;
      return is_address ? Json(fmt::format("{:#x}", value)) : Json(value);
    }
    case FieldDescriptor::CPPTYPE_FLOAT:
      return ToMicro(get(&R::GetFloat, &R::GetRepeatedFloat));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return ToMicro(get(&R::GetDouble, &R::GetRepeatedDouble));
    case FieldDescriptor::CPPTYPE_ENUM:
      return EnumName(*field->enum_type(), get(&R::GetEnumValue, &R::GetRepeatedEnumValue));
    case FieldDescriptor::CPPTYPE_STRING:
      return get(&R::GetString, &R::GetRepeatedString);
    default:
      return ToJson(index < 0 ? reflection.GetMessage(message, field)
                              : reflection.GetRepeatedMessage(message, field, index));
  }
}

// Protobuf gives a map's entries as messages, in no set order.
Json ToObject(const Json& entries) {
  std::map<std::string, Json> sorted;
  for (const Json& entry : entries) sorted[entry.value("key", "")] = entry.value("value", Json(""));
  return sorted;
}

}  // namespace

bool IsAlwaysWhole(const google::protobuf::Descriptor& type) {
  const std::string& file = type.file()->name();
  return file == "proto/api.proto" || file.ends_with("_api.proto");
}

Json ToJson(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (IsAlwaysWhole(type)) {
    for (int i = 0; i < type.field_count(); ++i) fields.push_back(type.field(i));
  } else {
    message.GetReflection()->ListFields(message, &fields);
  }
  Json object = Json::object();
  for (const FieldDescriptor* field : fields) {
    Json& value = object[field->name()];
    if (!field->is_repeated()) {
      const bool is_null =
          field->has_presence() && !message.GetReflection()->HasField(message, field);
      if (!is_null) value = ValueOf(message, field, -1);
      continue;
    }
    value = Json::array();
    for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
      value.push_back(ValueOf(message, field, i));
    }
    if (field->is_map()) value = ToObject(value);
  }
  // The first GPU keeps its index of 0.
  if (type.full_name() == "torchdog.pb.Device") object.emplace("index", 0);
  return object;
}

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string DumpMessage(const Message& message) { return Dump(ToJson(message), 1) + "\n"; }

}  // namespace torchdog
