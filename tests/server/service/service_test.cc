#include "server/service/service.h"

#include <gmock/gmock.h>
#include <google/protobuf/descriptor.h>

#include "proto/service.pb.h"

namespace torchdog {
namespace {

TEST(Service, HasTheMethodsThatItsProtoDeclares) {
  // Nothing else uses the file, so without this it would not be linked.
  google::protobuf::internal::AssignDescriptors(&descriptor_table_proto_2fservice_2eproto);
  const auto& declared =
      *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName("torchdog.pb.Server");
  EXPECT_EQ(Service::Methods().size(), declared.method_count());
  for (const Service::Method& method : Service::Methods()) {
    const auto* found = declared.FindMethodByName(method.name);
    ASSERT_NE(found, nullptr) << method.name;
    EXPECT_EQ(found->input_type(), method.request->GetDescriptor()) << method.name;
    EXPECT_EQ(found->output_type(), method.reply->GetDescriptor()) << method.name;
  }
}

}  // namespace
}  // namespace torchdog
