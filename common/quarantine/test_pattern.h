// The three ways in which an entry names tests.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog::quarantine {

// How PyTorch names a test, without its file: "test_x (__main__.TestFoo)".
struct UnittestName {
  static std::optional<UnittestName> Parse(const std::string& text);
  std::string Format() const { return test + " (__main__." + test_class + ")"; }

  std::string test;
  std::string test_class;
};

class TestPattern {
 public:
  // A UnittestName, or any part of an id between separators, with `*` and `?`.
  static TestPattern OfTests(const std::string& text);
  // Any part of an id, in any case.
  static TestPattern OfKeyword(const std::string& text);

  // `id` has `/` between its folders.
  bool Matches(std::string_view id) const;
  // Text that every id which matches has in it, once both are in upper case.
  const std::string& needle() const { return needle_; }

 private:
  std::string needle_;
  std::optional<UnittestName> unittest_;
  std::vector<std::string> globs_;
  bool from_test_folder_ = false;  // The globs are for TestIdentity, and leave out no folders.
};

}  // namespace torchdog::quarantine
