#include "common/kernel_name.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(KernelName, IsTheSameInEveryForm) {
  for (const char* form :
       {"_ZN2ns4scanILi4EfEEvPT0_", "_ZN2ns4scanILi4EfEEvPT0_.kd", "_ZN2ns4scanILi4EDF16bEEvPT0",
        "_ZN2ns12_GLOBAL__N_14scanEPf", "void ns::scan<4, float>(float*) [clone .kd]",
        "ns::(anonymous namespace)::scan<ns::f(int)::{lambda()#1}>",
        "ns::scan<4><<<(1,1,1),(8,1,1)>>>", "void ns::scan(T *) [with T = float (*)(int)]"}) {
    EXPECT_EQ(KernelName(form), "ns::scan") << form;
  }
  EXPECT_EQ(KernelName("triton_poi_fused_add_0.kd"), "triton_poi_fused_add_0");
  EXPECT_EQ(KernelName("??"), "");
  EXPECT_EQ(KernelName("_ZN2ns2a\u00e9"), R"(ns::a\xc3)");
  EXPECT_EQ(GpuFunctionName("_ZN2ns4scanILi4EfEEvPT0_"), "ns::scan<4, float>");
}

TEST(KernelName, OfAnIntricateSymbol) {
  const std::string symbol =
      "_ZN2at6native27unrolled_elementwise_kernelIZZZNS0_23direct_copy_kernel_cudaERNS_"
      "18TensorIteratorBaseEENKUlvE1_clEvENKUlvE5_clEvEUlfE_St5arrayIPcLm2EE"
      "23TrivialOffsetCalculatorILi1EjESB_NS0_6memory12LoadWithCastILi1EEENSC_"
      "13StoreWithCastILi1EEEEEviT_T0_T1_T2_T3_T4_";
  EXPECT_EQ(KernelName(symbol), "at::native::unrolled_elementwise_kernel");
  EXPECT_EQ(KernelName(symbol + "T_T_T_T_T_T_"), "at::native::unrolled_elementwise_kernel");
  EXPECT_NE(GpuFunctionName(symbol).find("direct_copy_kernel_cuda"), std::string::npos);
}

// Each type is a pair of the one before, so the name in full has 2^35 parts.
TEST(KernelName, OfASymbolThatKeepsDoubling) {
  std::string arguments = "1PIiiE";
  for (const char earlier : std::string_view("23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    arguments += std::string("S1_IS") + earlier + "_S" + earlier + "_E";
  }
  EXPECT_EQ(GpuFunctionName("_ZN2ns4scanI" + arguments + "EEvv"), "ns::scan");
  EXPECT_EQ(KernelName("_ZZN2ns4scanI" + arguments + "EEvvENKUlvE_clEv"), "ns::scan");
}

TEST(FaultingKernel, IsTheOneThatTheRuntimeNames) {
  EXPECT_EQ(FaultingKernel("a\nKernel Name: _Z4fillPf\r\nVGPU=0x1 SWq=0x2\n"), "fill");
  EXPECT_EQ(FaultingKernel("/s/Loss.cu:25: loss_2d: block: [0,0,0], thread: [3,0,0] Assertion "
                           "`t >= 0` failed.\n"),
            "loss_2d");
  EXPECT_EQ(FaultingKernel("..F/s/Loss.hip:25: void ns::loss(T *, long) [T = float]: Device-side "
                           "assertion `t >= 0' failed.\n"),
            "ns::loss");
  EXPECT_EQ(FaultingKernel("i.hip:9: auto ns::index(F)::(anonymous class)::operator()(int) const: "
                           "Device-side assertion `ok' failed.\n"),
            "ns::index");
}

TEST(FaultingKernel, IsNothingForOtherOutput) {
  EXPECT_EQ(FaultingKernel(":3:prog.cpp :29: 1 us: For Init/Fini: Kernel Name: _Z4fillPf\n"), "");
  EXPECT_EQ(FaultingKernel("python: a.c:5: main: Assertion `x' failed.\n"), "");
  EXPECT_EQ(FaultingKernel("i.cu:9: operator(): block: [0,0,0], thread: [0,0,0] Assertion `x`"),
            "");
}

TEST(LastLaunchedKernel, ReadsBothBackends) {
  const std::string rocr =
      ":3:rocvirtual.cpp :30: 1d us: [pid:1 tid:0x2] ShaderName : _Z5firstv\n"
      ":3:rocvirtual.cpp :30: 2d us:  ShaderName : void second<3>(int)\n"
      ":3:hip_module.cpp :40: 3d us:  \x1b[32m hipDeviceSynchronize (  ) \x1b[0m\n";
  EXPECT_EQ(LastLaunchedKernel(rocr), "second");
  EXPECT_EQ(LastLaunchedKernel(rocr + ":3:palvirtual.cpp :9: 4 us: !\tkernel : _Z5thirdv\r\n"),
            "third");
  EXPECT_EQ(LastLaunchedKernel(":3:hip_context.cpp :1: 1 us:  hipInit ( 0 )\n"), "");
}

TEST(RunningKernel, PrefersAnExceptionThenTheMostWavesThenADispatch) {
  pb::GpuState state;
  const auto add = [&](const char* kernel, std::uint32_t count, const char* exception) {
    pb::GpuState::Waves& waves = *state.add_waves();
    waves.set_kernel(kernel);
    waves.set_count(count);
    waves.set_exception(exception);
  };
  EXPECT_EQ(RunningKernel(state), "");
  state.add_dispatches()->set_kernel("queued<1>");
  add("??", 90, "");
  EXPECT_EQ(RunningKernel(state), "queued");
  add("one_place", 5, "");
  add("spread<1>", 3, "");
  add("spread<2>", 3, "");
  EXPECT_EQ(RunningKernel(state), "spread");
  EXPECT_EQ(FaultingKernel(state), "");
  add("trapped", 1, "ASSERT_TRAP");
  EXPECT_EQ(RunningKernel(state), "trapped");
}

}  // namespace
}  // namespace torchdog
