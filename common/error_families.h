// Which library or fault an error is from. The built-in table is configs/errors.yaml.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace YAML {
class Node;
}

namespace torchdog {

class ErrorFamilies {
 public:
  static ErrorFamilies BuiltIn();

  // Puts a table in the format of configs/errors.yaml before the others. Throws UsageError.
  void Add(const YAML::Node& table);

  // Empty if no rule matches.
  std::string Of(std::string_view text) const;
  // The message says most, and the output least.
  std::string OfFailure(std::string_view message, std::string_view traceback,
                        std::string_view output) const;
  // Whether a test's own exception says that its GPU context is dead. One that only quotes such an
  // error, from a child process or in an assertion, does not.
  bool IsSticky(std::string_view message) const;

 private:
  struct Rule;
  const Rule* Find(std::string_view text) const;

  std::vector<std::shared_ptr<const Rule>> rules_;
};

}  // namespace torchdog
