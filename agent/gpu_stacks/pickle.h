// Reads the plain data in a Python pickle: dicts, lists, tuples, strings and numbers. It runs no
// code, so a pickle that names a class or a function is refused.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog::gpu_stacks {

class Pickle {
 public:
  // A pickle can refer to one value many times, even from within that value.
  struct Value {
    // Of a dict. An empty value if there is no such key.
    const Value& operator[](std::string_view key) const;

    std::string text;
    std::int64_t number = 0;
    std::vector<const Value*> items;  // A dict's keys and values alternate.
  };

  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  // Null if the bytes are cut short, or hold anything else.
  const Value* root() const { return root_; }

 private:
  std::deque<Value> values_;
  const Value* root_ = nullptr;
};

}  // namespace torchdog::gpu_stacks
