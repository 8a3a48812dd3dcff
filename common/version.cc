#include "common/version.h"

#include <re2/re2.h>

#include <cstdint>
#include <limits>
#include <map>
#include <tuple>
#include <vector>

#include "common/text.h"

namespace torchdog {
namespace {

using Number = std::uint64_t;

enum Stage { kDev, kNightly, kBeta, kCandidate, kFinal };

struct Key {
  auto operator<=>(const Key&) const = default;

  bool valid = false;
  std::vector<Number> release;  // Without zeros at the end.
  Stage stage = kFinal;
  Number stage_number = 0;
  Number post = 0;
  Number dev = std::numeric_limits<Number>::max();
  Number bkc = 0;  // A patched nightly, which comes after its base and before the next.
};

Number ToNumber(std::string_view digits) { return ParseUnsigned(digits).value_or(0); }

Key KeyOf(std::string_view version) {
  // Debian and RPM packages write "~20251124" for a nightly, and "~pre0" or "~rc0" for a candidate.
  static const RE2 kVersion(
      R"(v?(\d+(?:\.\d+)*)(?:[.~-]?(a|b|rc|pre|~)(\d+))?(?:\.post(\d+))?(?:[.~](dev)(\d*))?([+-].*)?)");
  static const RE2 kBkc(R"(^\+bkc\.(\d+))");
  static const std::map<std::string, Stage> kStages = {{"", kFinal},       {"a", kNightly},
                                                       {"~", kNightly},    {"b", kBeta},
                                                       {"rc", kCandidate}, {"pre", kCandidate}};
  std::string release, stage, stage_number, post, dev, dev_number, local;  // NOLINT(*-isolate-*)
  if (!RE2::FullMatch(std::string(version), kVersion, &release, &stage, &stage_number, &post, &dev,
                      &dev_number, &local)) {
    return {};
  }
  Key key{.valid = true, .stage = kStages.at(stage), .stage_number = ToNumber(stage_number)};
  for (const std::string_view part : Split(release, '.')) key.release.push_back(ToNumber(part));
  while (!key.release.empty() && key.release.back() == 0) key.release.pop_back();
  if (!post.empty()) key.post = ToNumber(post) + 1;
  if (!dev.empty()) key.dev = ToNumber(dev_number);
  if (!dev.empty() && stage.empty() && post.empty()) key.stage = kDev;
  RE2::PartialMatch(local, kBkc, &key.bkc);
  return key;
}

// Such as "cu128" or a commit. Runs of digits are padded so that they compare as numbers.
std::string Remainder(std::string_view version, bool valid) {
  constexpr std::size_t kDigits = 20;
  if (valid) version.remove_prefix(std::min(version.find_first_of("+-"), version.size()));
  std::string padded;
  while (!version.empty()) {
    const std::size_t digits = std::min(version.find_first_not_of("0123456789"), version.size());
    if (digits > 0) padded.append(kDigits - std::min(digits, kDigits), '0');
    padded.append(version.substr(0, digits + 1));
    version.remove_prefix(std::min(digits + 1, version.size()));
  }
  return padded;
}

}  // namespace

std::string RocmOfTorch(std::string_view torch) {
  // A version has only one "+", so ROCm's own becomes "." or "-" inside torch's.
  static const RE2 kRocm(
      R"(\+.*rocm(?:sdk)?(\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.dev\d+)?)(?:[.-](bkc\.\d+|[0-9a-f]{6,40})\b)?)");
  std::string rocm;
  std::string local;
  if (!RE2::PartialMatch(std::string(torch), kRocm, &rocm, &local)) return "";
  return local.empty() ? rocm : rocm + "+" + local;
}

std::weak_ordering CompareVersions(std::string_view a, std::string_view b) {
  const auto place = [](std::string_view version) {
    const Key key = KeyOf(version);
    return std::tuple(key, KeyOf(RocmOfTorch(version)), Remainder(version, key.valid));
  };
  return place(a) <=> place(b);
}

}  // namespace torchdog
