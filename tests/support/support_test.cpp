#include <gmock/gmock.h>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"
#include "compiler/support/spelling.h"
#include "tests/support/scratch.h"

namespace odec {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Spelling, FindsSlipsOfTheHand) {
  const std::vector<std::string> names{"rate", "gNa", "x", "volume"};
  EXPECT_EQ(nearest_name("rtae", names), "rate");
  EXPECT_EQ(nearest_name("rte", names), "rate");
  EXPECT_EQ(nearest_name("gna", names), "gNa");
  EXPECT_EQ(nearest_name("X", names), "x");
  EXPECT_EQ(nearest_name("y", names), std::nullopt);
  EXPECT_EQ(nearest_name("pressure", names), std::nullopt);
}

TEST(Files, NamesWhyAFileCannotBeRead) {
  const test::Scratch scratch;
  EXPECT_EQ(read_file(scratch.write("a", "text"), 4), "text");
  EXPECT_THAT([&] { read_file(scratch.path() / "b", 4); },
              ThrowsMessage<UserError>(HasSubstr("No such file")));
  EXPECT_THAT([&] { read_file(scratch.path(), 4); }, ThrowsMessage<UserError>(HasSubstr("directory")));
  EXPECT_THAT([&] { read_file("/dev/zero", 1 << 20); },
              ThrowsMessage<UserError>(HasSubstr("limit of 1 MiB")));
}

}  // namespace
}  // namespace odec
