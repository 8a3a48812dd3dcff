#include "server/query/evidence.h"

#include <gmock/gmock.h>

#include <deque>

namespace torchdog {
namespace {

using ::testing::ElementsAre;

class EvidenceTest : public testing::Test {
 protected:
  void Saw(bool bad, const std::string& arch, const std::string& rocm, const Labels& packages = {},
           std::uint32_t test = 1) {
    settings_.emplace_back(Labels{{"arch", arch}, {"rocm", rocm}, {"torch", "2.10.0+rocm" + rocm}},
                           "runner-" + arch, packages);
    seen_.push_back({test, &settings_.back(), bad});
  }

  std::deque<Setting> settings_;
  std::vector<Observation> seen_;
};

TEST_F(EvidenceTest, TheLastGoodIsOfATestAndVariantThatWentBad) {
  Saw(true, "gfx1201", "10.1.0");
  Saw(false, "gfx1201", "7.9.0");
  Saw(false, "gfx942", "7.14.0");
  Saw(false, "gfx1201", "7.15.0", {}, 2);
  EXPECT_THAT(FindOnset(seen_), testing::FieldsAre("7.9.0", "10.1.0"));
}

TEST_F(EvidenceTest, NamesAllOfWhatCannotBeToldApart) {
  Saw(true, "gfx1201", "7.9.0");
  Saw(false, "gfx942", "7.9.0");
  EXPECT_THAT(FindSeparators(seen_), ElementsAre("arch", "runner"));
}

TEST_F(EvidenceTest, FindsThePackageAndNotWhatOnlyCameWithIt) {
  Saw(true, "sm_90", "7.9.0", {{"te", "2.1"}, {"numpy", "2"}});
  Saw(false, "sm_90", "7.9.0", {{"te", "1.13"}, {"numpy", "1"}});
  Saw(false, "sm_90", "7.9.0", {{"te", "1.13"}, {"numpy", "2"}});
  EXPECT_THAT(FindSeparators(seen_), ElementsAre("te"));
  Saw(false, "sm_90", "7.9.0", {{"te", "2.1"}, {"numpy", "2"}});
  EXPECT_THAT(FindSeparators(seen_), testing::IsEmpty());
}

}  // namespace
}  // namespace torchdog
