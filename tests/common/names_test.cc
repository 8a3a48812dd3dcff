#include "common/names.h"

#include <gtest/gtest.h>

#include "proto/journal.pb.h"

namespace torchdog {
namespace {

TEST(Names, DropTheEnumsPrefix) {
  EXPECT_EQ(Name(pb::OUTCOME_TIMED_OUT), "timed_out");
  EXPECT_EQ(Name(pb::Incident::KIND_GPU_FAULT), "gpu_fault");
  EXPECT_EQ(FromName<pb::Outcome>("not_run"), pb::OUTCOME_NOT_RUN);
}

TEST(Names, AllowForANewerRelease) {
  EXPECT_EQ(EnumName(*pb::Outcome_descriptor(), 99), "unknown");
  EXPECT_EQ(FromName<pb::Outcome>("vanished"), std::nullopt);
  EXPECT_EQ(FromName<pb::Outcome>("unspecified"), std::nullopt);
}

}  // namespace
}  // namespace torchdog
