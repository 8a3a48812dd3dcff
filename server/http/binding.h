// Fills a request message from a path, a query and a JSON body.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>
#include <vector>

#include "server/http/target.h"

namespace torchdog::http {

// `body` may be empty. Throws UsageError, which names what is unknown, repeated or malformed.
void Bind(google::protobuf::Message& message, const Parameters& parameters, std::string_view body);

// The names that a request may give for an enum.
std::vector<std::string> ChoicesOf(const google::protobuf::EnumDescriptor& type);

}  // namespace torchdog::http
