#include "server/cli/config.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"

namespace torchdog::server {
namespace {

std::string ConfigError(std::string_view text) {
  Config config;
  return ErrorOf([&] { ApplyConfigYaml(config, text); });
}

TEST(ServerConfig, ReadsAddressesAndDurations) {
  Config config;
  ApplyConfigYaml(config, "grpc: '[::]:0'\nhttp: ci.example.com:80\nkeep-passes: 30d\n");
  EXPECT_EQ(config.grpc.host, "::");
  EXPECT_EQ(config.grpc.Text(), "[::]:0");
  EXPECT_EQ(config.http.Text(), "ci.example.com:80");
  EXPECT_EQ(config.service.keep_passes, std::chrono::days(30));
}

TEST(ServerConfig, RefusesARetentionWithNoUnit) {
  EXPECT_EQ(ConfigError("data: a\nkeep_passes: 90"),
            "line 2: keep_passes is '90': expected a duration with its unit, such as 90d");
}

TEST(ServerConfig, RefusesWhatIsNotAnAddress) {
  for (const std::string address : {":80", "a", "a:65536", "::1:80", "http://a:80", "a:-1"}) {
    EXPECT_THAT(ConfigError("http: '" + address + "'"), testing::HasSubstr("expected HOST:PORT"));
  }
}

}  // namespace
}  // namespace torchdog::server
