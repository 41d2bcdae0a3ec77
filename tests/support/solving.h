// Solves models through the runtime library, as oderun would.
//
//   using Decay = test::OnEachDevice;
//   ODEC_ON_EACH_DEVICE(Decay);
//   TEST_P(Decay, Halves) { EXPECT_NEAR(solve("state y = 1\ny' = -y", "--duration 1").final_value("y"), …); }
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "odec/solver.h"

namespace odec::test {

// Splits at blanks, except within quotes.
std::vector<std::string> split_arguments(const std::string& line);

// `flags` are oderun's. The compiler and the cache are those of the build tree.
Options options_for(std::string_view model_text, const std::string& flags, std::string_view device = "cpu");

Result solve(std::string_view model_text, const std::string& flags, std::string_view device = "cpu");

// What --print would write.
std::string csv(const Result& result, std::string_view table);

// Skips the running test if `device` is "gpu" and there is no CUDA driver.
void skip_without(std::string_view device);

// Its parameter is "cpu" or "gpu".
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { skip_without(GetParam()); }

  Options options_for(std::string_view model_text, const std::string& flags) const {
    return test::options_for(model_text, flags, GetParam());
  }
  Result solve(std::string_view model_text, const std::string& flags) const {
    return test::solve(model_text, flags, GetParam());
  }
};

#define ODEC_ON_EACH_DEVICE(Suite)                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "gpu"), \
                           [](const auto& test) { return test.param; })

}  // namespace odec::test
