#include "server/http/openapi.h"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/names.h"
#include "server/access/tokens.h"
#include "server/http/binding.h"

namespace torchdog::http {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

constexpr const char* kFrame = R"({
  "openapi": "3.1.0",
  "info": {
    "title": "torchdog",
    "version": "1",
    "description": "Times are seconds since 1970. A list comes in pages: give a reply's `next` as the `cursor` of the following request."
  },
  "security": [{"token": []}, {}],
  "paths": {},
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "responses": {"Error": {
      "description": "The request was not carried out.",
      "content": {"application/json": {"schema": {
        "type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}}}
    }}
  }
})";

Json Pair(const char* key, Json value) {
  Json object;
  object[key] = std::move(value);
  return object;
}

Json Typed(const char* type, const char* key = nullptr, Json value = {}) {
  Json schema = Pair("type", type);
  if (key != nullptr) schema[key] = std::move(value);
  return schema;
}

Json JsonContent(Json schema) {
  return Pair("application/json", Pair("schema", std::move(schema)));
}

// A request may leave any field out, so its types are written in place. A reply's are named.
enum class Side { kRequest, kReply };

class Schemas {
 public:
  Json OfField(const FieldDescriptor& field, Side side) {
    if (field.is_map()) {
      return Typed("object", "additionalProperties",
                   OfValue(*field.message_type()->map_value(), side));
    }
    return field.is_repeated() ? Typed("array", "items", OfValue(field, side))
                               : OfValue(field, side);
  }

  Json OfMessage(const Descriptor& type, Side side) {
    if (side == Side::kRequest) return Whole(type, side);
    const std::string name = type.full_name().substr(type.file()->package().size() + 1);
    // It is entered first, because a message may hold others of its type.
    if (named_.emplace(name, Json()).second) named_[name] = Whole(type, side);
    return Pair("$ref", "#/components/schemas/" + name);
  }

  const std::map<std::string, Json>& named() const { return named_; }

 private:
  Json Whole(const Descriptor& type, Side side) {
    Json schema = Typed("object", "properties", Json::object());
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      Json property = OfField(field, side);
      if (side == Side::kReply && IsAlwaysWhole(type)) {
        schema["required"].push_back(field.name());
        if (field.has_presence()) property = Pair("anyOf", Json::array({property, Typed("null")}));
      }
      schema["properties"][field.name()] = std::move(property);
    }
    if (side == Side::kRequest) schema["additionalProperties"] = false;
    return schema;
  }

  Json OfValue(const FieldDescriptor& field, Side side) {
    if (field.type() == FieldDescriptor::TYPE_FIXED64) {
      return Typed("string", "pattern", "^0x[0-9a-f]+$");
    }
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return Typed("boolean");
      case FieldDescriptor::CPPTYPE_FLOAT:
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Typed("number");
      case FieldDescriptor::CPPTYPE_STRING:
        return Typed("string");
      case FieldDescriptor::CPPTYPE_ENUM: {
        std::vector<std::string> names = ChoicesOf(*field.enum_type());
        if (side == Side::kReply) names.push_back(EnumName(*field.enum_type(), 0));
        return Typed("string", "enum", names);
      }
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return OfMessage(*field.message_type(), side);
      case FieldDescriptor::CPPTYPE_INT32:
        return Typed("integer", "format", "int32");
      default:
        return Typed("integer", "format", "int64");
    }
  }

  std::map<std::string, Json> named_;
};

Json Operation(const Service::Method& method, Schemas& schemas) {
  Json operation = Pair("operationId", method.name);
  operation["summary"] = method.summary;
  operation["description"] = fmt::format("Needs the role `{}`.", RoleName(method.role));

  const Descriptor& type = *method.request->GetDescriptor();
  Json body = schemas.OfMessage(type, Side::kRequest);
  for (int i = 0; i < type.field_count(); ++i) {
    const std::string& name = type.field(i)->name();
    const bool in_path = method.path.find("{" + name + "}") != std::string::npos;
    if (!in_path && method.verb == "POST") continue;
    Json parameter = Pair("name", name);
    parameter["in"] = in_path ? "path" : "query";
    if (in_path) parameter["required"] = true;
    parameter["schema"] = body["properties"][name];
    operation["parameters"].push_back(std::move(parameter));
    body["properties"].erase(name);
  }
  if (!body["properties"].empty()) operation["requestBody"] = Pair("content", JsonContent(body));

  Json reply = Pair("description", "OK");
  reply["content"] = JsonContent(schemas.OfMessage(*method.reply->GetDescriptor(), Side::kReply));
  operation["responses"]["200"] = std::move(reply);
  operation["responses"]["default"] = Pair("$ref", "#/components/responses/Error");
  return operation;
}

}  // namespace

std::string OpenApi(std::span<const Service::Method> methods) {
  Json document = Json::parse(kFrame);
  Schemas schemas;
  for (const Service::Method& method : methods) {
    if (method.verb.empty()) continue;
    document["paths"][method.path][method.verb == "GET" ? "get" : "post"] =
        Operation(method, schemas);
  }
  document["components"]["schemas"] = schemas.named();
  return Dump(document, 1) + "\n";
}

}  // namespace torchdog::http
