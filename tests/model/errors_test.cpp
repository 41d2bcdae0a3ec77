#include <gtest/gtest.h>

#include "compiler/import/load.h"
#include "tests/support/golden.h"

namespace odec::model {
namespace {

TEST(Model, ExplainsErrors) {
  test::check_golden("model/errors.txt", "model.ode", [](const test::GoldenCase& golden) {
    Request request;
    for (const auto& [flag, value] : golden.flags) {
      if (flag == "--save") request.save.push_back(value);
      if (flag == "--summary") request.summaries.push_back(value);
      if (flag == "--duration") request.duration = value;
    }
    importers::load_model_file(golden.input, request);
    return "no errors";
  });
}

}  // namespace
}  // namespace odec::model
