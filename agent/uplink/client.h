// Calls to a server, each with a deadline. They block, and gRPC brings threads, so a process that
// runs tests goes through an Uplink instead. Only client.cc knows gRPC.
#pragma once

#include <memory>
#include <string>

#include "common/settings.h"
#include "proto/uplink.pb.h"

namespace torchdog {

using ServerAddress = pb::UplinkRequest::Address;

inline constexpr Seconds kCallDeadline{20};
inline constexpr const char* kTokenVariable = "TORCHDOG_TOKEN";
// How a standing agent tells `torchdog run` which cell of a matrix it is for.
inline constexpr const char* kCellVariable = "_TORCHDOG_CELL";

// Reads the token and the certificates that the settings name. Throws UsageError.
ServerAddress AddressOf(const Settings& settings);

class Client {
 public:
  explicit Client(ServerAddress address);
  ~Client();

  // `method` is one of proto/service.proto. Throws UsageError if the server refuses, and
  // MachineError if a later try could succeed.
  template <typename Reply>
  Reply Call(const std::string& method, const google::protobuf::Message& request,
             Seconds deadline = kCallDeadline) {
    Reply reply;
    Exchange(method, request, reply, deadline);
    return reply;
  }

 private:
  void Exchange(const std::string& method, const google::protobuf::Message& request,
                google::protobuf::Message& reply, Seconds deadline);

  struct Connection;
  ServerAddress address_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace torchdog
