#include "common/demangle.h"

#include <gtest/gtest.h>

#include <vector>

namespace torchdog {
namespace {

TEST(Demangle, LeavesOnlyTheFunctionsName) {
  for (const auto& [symbol, name] : std::vector<std::pair<const char*, const char*>>{
           {"pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"},
           {"_Znot mangled", "_Znot mangled"},
           {"_ZNK2at6Tensor4sizeEl", "at::Tensor::size"},
           {"_ZN2at3addEPFviE.cold", "at::add"},
           {"_ZN2at12_GLOBAL__N_14fillEv", "at::(anonymous namespace)::fill"},
           {"_ZN2at3sumIjEESt4pairIiiET_", "at::sum<unsigned int>"},
           {"_ZN2at6KernelclEi", "at::Kernel::operator()"},
           {"_ZN3c10lsERSoi", "c10::operator<<"},
           {"_Znwm", "operator new"},
           {"_ZZNK2at4Loop3runEvENKUliE_clEi",
            "at::Loop::run() const::{lambda(int)#1}::operator()"},
           {"_ZN6caffe213run_operatorsIiEEvT_", "caffe2::run_operators<int>"},
           {"_Z3getIiEN6caffe29operatorsET_", "get<int>"}}) {
    EXPECT_EQ(FunctionName(symbol), name);
  }
}

}  // namespace
}  // namespace torchdog
