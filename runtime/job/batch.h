// Which runs there are, and where each gets its values.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "odec/result.h"
#include "runtime/job/names.h"
#include "runtime/tables/table.h"

namespace odec {

struct Draw {
  const Sample* sample;
  int dimension;
};

// A value that differs from run to run.
struct Varied {
  SettableNames::Match targets;
  std::variant<const Sequence*, Column, Draw> source;
  std::int64_t period = 1;  // how many neighbouring runs share an entry of the source
};

// It points into the options and into the InputFiles that it was made from.
struct Batch {
  std::int64_t runs = 1;
  std::int64_t step = 1;  // its run i is the run i*step of the grid
  std::vector<Axis> grid;
  std::vector<std::pair<int, double>> fixed;  // a settable and its value
  std::vector<Varied> varied;
  std::vector<std::string> dosed;  // states, sorted
  std::optional<int> gpu;          // that holds the columns
  std::optional<double> start;     // where an earlier result ended
};

// The files that a solver has read. Each is read again only when it has changed.
class InputFiles {
 public:
  struct Earlier {
    Result result;
    std::vector<std::vector<double>> final;
  };

  // As read_table. One file may serve in several roles.
  const Table& table(std::string_view role, const std::filesystem::path& path,
                     const ExpectedColumns& expected, const std::function<void(const Table&)>& check_header);
  const Earlier& earlier(const std::filesystem::path& folder);

 private:
  template <class Content>
  struct Loaded {
    std::filesystem::path path;
    std::filesystem::file_time_type written;
    Content content;
  };

  std::map<std::string, std::optional<Loaded<Table>>> tables_;
  std::optional<Loaded<Earlier>> earlier_;
};

// The step between `count` runs that are spread over the batch. It shares no factor with the size of the
// grid's faster axes, so that they visit all their values.
std::int64_t spreading_step(const Batch& batch, std::int64_t count);

// Throws UserError.
Batch make_batch(const Options& options, const SettableNames& names, InputFiles& files);

}  // namespace odec
