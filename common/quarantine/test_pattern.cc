#include "common/quarantine/test_pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::quarantine {
namespace {

// PyTorch's check_if_enable: the class may go on, and the name may have a dtype, or a device and a
// dtype. A device alone makes another name.
bool MatchesUnittest(const UnittestName& wanted, std::string_view id) {
  static const RE2 kSuffix(
      "(?:(?:_(?:cpu|cuda|mps|xpu))?_(?:bool|uint8|int(?:8|16|32|64)|bfloat16|float(?:16|32|64)|"
      "complex(?:64|128)))?");
  const std::string_view test_class = Split(ClassOfTest(id), ':').back();
  const std::string_view name = NameOfTest(id);
  return test_class.starts_with(wanted.test_class) && name.starts_with(wanted.test) &&
         RE2::FullMatch(std::string(name.substr(wanted.test.size())), kSuffix);
}

std::string_view LongestLiteral(std::string_view glob) {
  std::string_view longest;
  for (const std::string_view between_stars : Split(glob, '*')) {
    for (const std::string_view part : Split(between_stars, '?')) {
      if (part.size() > longest.size()) longest = part;
    }
  }
  return longest;
}

}  // namespace

std::optional<UnittestName> UnittestName::Parse(const std::string& text) {
  static const RE2 kName(R"(([^\s:]+) +\((\S+)\))");
  UnittestName name;
  std::string path;
  if (!RE2::FullMatch(text, kName, &name.test, &path)) return std::nullopt;
  // From Python 3.11, unittest names the test again after its class.
  if (path.ends_with("." + name.test)) path.resize(path.size() - name.test.size() - 1);
  name.test_class = Split(path, '.').back();
  return name;
}

TestPattern TestPattern::OfTests(const std::string& text) {
  TestPattern pattern;
  pattern.unittest_ = UnittestName::Parse(text);
  if (pattern.unittest_) {
    pattern.needle_ = Uppercase(pattern.unittest_->test);
    return pattern;
  }
  std::string file(FileOfTest(std::string_view(text).substr(0, text.find('['))));
  const std::string rest = text.substr(file.size());
  std::ranges::replace(file, '\\', '/');
  if (file.starts_with("./")) file.erase(0, 2);
  // "test/*" must not lose its folder, and take in every other.
  const std::string identity = TestIdentity(file);
  pattern.from_test_folder_ = identity != file && identity.find_first_not_of("*?") == 0;
  std::string glob = (pattern.from_test_folder_ ? identity : file) + rest;
  if (glob.ends_with('/')) glob.pop_back();
  pattern.needle_ = Uppercase(std::string(LongestLiteral(glob)));

  const bool has_path = file.find('/') != std::string::npos || file.ends_with(".py");
  // "test_conv*" must not take in all of test_convolution.py.
  const bool is_of_names =
      !has_path && rest.empty() && glob != "*" && glob.find_first_of("*?") != std::string::npos;
  for (const char* below : {"", "::*", "[*", "/*"}) {
    if (!is_of_names)
      pattern.globs_.push_back((pattern.from_test_folder_ ? "test/" : "") + glob + below);
    if (!has_path) pattern.globs_.push_back("*::" + glob + below);
  }
  return pattern;
}

TestPattern TestPattern::OfKeyword(const std::string& text) {
  TestPattern pattern;
  pattern.needle_ = Uppercase(text);
  return pattern;
}

bool TestPattern::Matches(std::string_view id) const {
  if (unittest_) return MatchesUnittest(*unittest_, id);
  if (globs_.empty()) {
    // As with -k, a file that cannot be imported is not excused by its name.
    return FileOfTest(id) != id && Uppercase(TestIdentity(id)).find(needle_) != std::string::npos;
  }
  const std::string name = from_test_folder_ ? "test/" + TestIdentity(id) : std::string(id);
  return std::ranges::any_of(globs_, [&](const auto& glob) { return MatchesPattern(glob, name); });
}

}  // namespace torchdog::quarantine
