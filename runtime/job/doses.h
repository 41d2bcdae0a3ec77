// Doses, from either kind of table, to the rows of abi::dose_table.
#pragma once

#include "runtime/abi/manifest.h"
#include "runtime/job/run_table.h"

namespace odec {

// Or another row of dosing records. The members are the columns of abi::regimen.
struct Dose {
  double time = 0;
  abi::regimen::Kind kind = abi::regimen::Kind::dose;
  double interval = 0;
  int state = -1;
  double amount = 0, duration = 0, rate = 0;
  std::size_t covariates = 0;  // the place of its first one in a list
};

// The rate of a dose that is infused as the model's `dose` statement says.
inline constexpr double rate_by_rule = -1;

// Writes doses in the form that the program reads.
class DoseWriter {
 public:
  explicit DoseWriter(const abi::Manifest& program);

  std::size_t width() const;
  int place_of(const std::string& state) const;  // among the program's dosed states
  // One run's doses. Those at one time keep their order.
  void append(std::span<Dose> doses, std::span<const double> covariates, std::vector<double>& out);

 private:
  struct Change {
    double time, bolus, rate;
    int state;
    int infusions;  // how many more are running afterwards
  };
  void append_changes(std::span<const Dose> doses, std::vector<double>& out);

  const abi::Manifest& program_;
  std::vector<Change> changes_;
  std::vector<double> rates_;
  std::vector<int> running_;
};

// The table of --doses. These throw UserError with the file, the line and the cause.
RunTable read_doses(InputFiles& files, const TableSource& source);
// The state that each of its labels stands for.
std::vector<std::string> dosed_states(const RunTable& doses, const abi::Manifest& model);
HostTimeTable dose_table(const RunTable& doses, const abi::Manifest& program, const Subjects& subjects);

}  // namespace odec
