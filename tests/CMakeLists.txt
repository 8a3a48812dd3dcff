find_package(GTest CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /tests/e2e/)
add_executable(torchdog_tests ${sources})
# Optimising the tests themselves would triple the time they take to compile.
target_compile_options(torchdog_tests PRIVATE ${TORCHDOG_WARNINGS} -O0)
target_link_libraries(torchdog_tests PRIVATE
  torchdog_accuracy torchdog_server_cli torchdog_standing
  fmt::fmt GTest::gmock_main nlohmann_json::nlohmann_json pugixml::pugixml)

add_test(NAME unit COMMAND torchdog_tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES TIMEOUT 600)
