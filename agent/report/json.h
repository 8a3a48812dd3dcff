// The data model as JSON.
#pragma once

#include <google/protobuf/message.h>

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "proto/environment.pb.h"

namespace torchdog {

using Json = nlohmann::ordered_json;

// Unlike protobuf's own mapping: enums have their public names, 64-bit counts stay numbers, and
// addresses are hex. Fields that are not set are left out.
Json ToJson(const google::protobuf::Message& message);

// As ToJson, but the first GPU keeps its index of 0.
Json EnvironmentJson(const pb::Environment& environment);

// `indent` is -1 for one line.
std::string Dump(const Json& json, int indent = -1);
std::string DumpMessage(const google::protobuf::Message& message);

}  // namespace torchdog
