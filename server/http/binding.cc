#include "server/http/binding.h"

#include <fmt/format.h>

#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "common/error.h"
#include "common/names.h"
#include "common/text.h"
#include "server/http/message.h"

namespace torchdog::http {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
// Not the ordered kind, which takes quadratic time over an object with many keys.
using Body = nlohmann::json;

// `prefix` leads to the message, as "cells[2]." does.
const FieldDescriptor& FieldNamed(const Message& message, const std::string& name,
                                  const std::string& prefix = "") {
  const auto& type = *message.GetDescriptor();
  if (const FieldDescriptor* field = type.FindFieldByName(name)) return *field;
  std::vector<std::string> known;
  known.reserve(static_cast<std::size_t>(type.field_count()));
  for (int i = 0; i < type.field_count(); ++i) known.push_back(type.field(i)->name());
  throw UsageError(fmt::format("unknown parameter {}; there are {}", Quoted(prefix + name),
                               fmt::join(known, ", ")));
}

template <typename Integer>
Integer ToInteger(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
  throw UsageError(fmt::format("expected a whole number from {} to {}",
                               std::numeric_limits<Integer>::min(),
                               std::numeric_limits<Integer>::max()));
}

template <typename T>
T Expect(const std::optional<T>& value, std::string_view expected) {
  if (!value) throw UsageError(fmt::format("expected {}", expected));
  return *value;
}

void SetValue(Message& message, const FieldDescriptor& field, const std::string& text) {
  using R = google::protobuf::Reflection;
  const auto set = [&](auto single, auto repeated, const auto& value) {
    (message.GetReflection()->*(field.is_repeated() ? repeated : single))(&message, &field, value);
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      if (text != "true" && text != "false") throw UsageError("expected true or false");
      return set(&R::SetBool, &R::AddBool, text == "true");
    case FieldDescriptor::CPPTYPE_INT32:
      return set(&R::SetInt32, &R::AddInt32, ToInteger<std::int32_t>(text));
    case FieldDescriptor::CPPTYPE_INT64:
      return set(&R::SetInt64, &R::AddInt64, ToInteger<std::int64_t>(text));
    case FieldDescriptor::CPPTYPE_UINT32:
      return set(&R::SetUInt32, &R::AddUInt32, ToInteger<std::uint32_t>(text));
    case FieldDescriptor::CPPTYPE_UINT64:
      return set(&R::SetUInt64, &R::AddUInt64, ToInteger<std::uint64_t>(text));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return set(&R::SetDouble, &R::AddDouble, Expect(ParseDouble(text), "a number"));
    case FieldDescriptor::CPPTYPE_ENUM:
      return set(&R::SetEnumValue, &R::AddEnumValue,
                 Expect(EnumNumber(*field.enum_type(), text),
                        fmt::format("one of {}", fmt::join(ChoicesOf(*field.enum_type()), ", "))));
    case FieldDescriptor::CPPTYPE_STRING:
      if (ValidUtf8(text) != text) throw UsageError("expected UTF-8");
      return field.is_repeated() ? message.GetReflection()->AddString(&message, &field, text)
                                 : message.GetReflection()->SetString(&message, &field, text);
    default:
      throw UsageError("it cannot be given as text");
  }
}

void BindText(Message& message, const FieldDescriptor& field, const std::string& text,
              const std::string& path) {
  try {
    SetValue(message, field, text);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} is {}: {}", path, Quoted(text), error.what()));
  }
}

void ExpectType(const Body& value, std::string_view type, const std::string& path) {
  if (value.type_name() == type) return;
  throw UsageError(fmt::format("{} must be a JSON {}, not {}", path, type, value.type_name()));
}

void BindObject(Message& message, const Body& object, const std::string& prefix);

// One value of a field, which may be repeated.
void BindValue(Message& message, const FieldDescriptor& field, const Body& value,
               const std::string& path) {
  const auto& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      ExpectType(value, "object", path);
      return BindObject(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                            : *reflection.MutableMessage(&message, &field),
                        value, path + ".");
    case FieldDescriptor::CPPTYPE_STRING:
    case FieldDescriptor::CPPTYPE_ENUM:
      // A version that came as the number 2.10 would be taken for 2.1.
      ExpectType(value, "string", path);
      return BindText(message, field, value.get<std::string>(), path);
    default:
      ExpectType(value, field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL ? "boolean" : "number",
                 path);
      return BindText(message, field, value.dump(), path);
  }
}

void BindField(Message& message, const FieldDescriptor& field, const Body& value,
               const std::string& path) {
  if (field.is_map()) {
    ExpectType(value, "object", path);
    for (auto item = value.begin(); item != value.end(); ++item) {
      Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      BindText(entry, *field.message_type()->map_key(), item.key(), "a key of " + path);
      BindValue(entry, *field.message_type()->map_value(), *item,
                fmt::format("{}[{}]", path, Quoted(item.key())));
    }
  } else if (field.is_repeated()) {
    ExpectType(value, "array", path);
    for (std::size_t i = 0; i < value.size(); ++i) {
      BindValue(message, field, value[i], fmt::format("{}[{}]", path, i));
    }
  } else {
    BindValue(message, field, value, path);
  }
}

void BindObject(Message& message, const Body& object, const std::string& prefix) {
  for (auto item = object.begin(); item != object.end(); ++item) {
    const FieldDescriptor& field = FieldNamed(message, item.key(), prefix);
    if (!item->is_null()) BindField(message, field, *item, prefix + item.key());
  }
}

Body ParseBody(std::string_view text) {
  try {
    return text.empty() ? Body::object() : Body::parse(text);
  } catch (const Body::exception& error) {
    const std::string_view said = error.what();  // "[json.exception.parse_error.101] parse error"
    throw UsageError(fmt::format("the body is not JSON: {}",
                                 Ellipsize(OneLine(said.substr(said.find(' ') + 1)), 200)));
  }
}

}  // namespace

void Bind(Message& message, const Parameters& parameters, std::string_view body) {
  const Body object = ParseBody(body);
  ExpectType(object, "object", "the body");
  std::set<std::string> given;
  for (const auto& [name, text] : parameters) {
    const FieldDescriptor& field = FieldNamed(message, name);
    if (object.contains(name) || (!given.insert(name).second && !field.is_repeated())) {
      throw UsageError(fmt::format("{} is given twice", name));
    }
    BindText(message, field, text, name);
  }
  BindObject(message, object, "");
}

std::vector<std::string> ChoicesOf(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i)
    names.push_back(EnumName(type, type.value(i)->number()));
  return names;
}

}  // namespace torchdog::http
