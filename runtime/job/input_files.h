#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "odec/result.h"
#include "runtime/tables/table.h"

namespace odec {

// The files that a solver has read. Each is read again only when it may have changed. A reference is good
// until the next call for the same role.
class InputFiles {
 public:
  struct Earlier {
    Result result;
    std::vector<std::vector<double>> final;
  };

  // Headings, as --ignore gives them, that no table is to have.
  void ignore(const std::vector<std::string>& headings);
  bool is_ignored(std::string_view heading) const;

  // As read_table. One file may serve in several roles.
  const Table& table(std::string_view role, const TableSource& source, const ExpectedColumns& expected,
                     const std::function<void(const Table&)>& check_header);
  // `flag` is for messages.
  const Earlier& earlier(const ResultSource& source, std::string_view flag);

 private:
  template <class Content>
  struct Loaded {
    std::filesystem::path path;
    std::filesystem::file_time_type written, read;
    Content content;
  };

  std::vector<std::string> ignored_;
  std::map<std::string, std::optional<Loaded<Table>>> tables_;
  std::optional<Loaded<Earlier>> earlier_;
};

}  // namespace odec
