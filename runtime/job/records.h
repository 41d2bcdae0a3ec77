// A table in NONMEM's form, whose rows are doses, observations, resets and values of covariates.
#pragma once

#include <memory>

#include "runtime/job/doses.h"
#include "runtime/job/observations.h"

namespace odec {

// One row, with the defaults of its empty cells.
struct Record {
  double time = 0;
  bool observes = false, doses = false, resets = false;
  int state = 0;  // among the model's
  double amount = 0, rate = 0, duration = 0, interval = 0;
  std::int64_t additional = 0;
  int steady_state = 0;  // as SS has it
};

// Its members throw UserError with the file, the line and the cause.
class Records {
 public:
  Records(InputFiles& files, const TableSource& source, const abi::Manifest& model);

  const RunTable& rows() const { return rows_; }
  Record operator[](std::int64_t row) const;
  // Appends one value for each of the model's `observed`.
  void append_data(std::int64_t row, const ObservationWriter& writer, std::vector<double>& cells) const;

  // What the program must be able to do.
  const std::vector<std::string>& dosed() const { return dosed_; }  // sorted
  const std::string& needs() const { return needs_; }               // as `odec --records` takes it
  std::vector<std::string> changing_covariates() const;

  // A parameter or a state that has a column.
  struct Covariate {
    std::string name;
    const TableColumn* column;
    std::vector<double> first_values;  // for each of the table's ids
    bool changes = false;              // within some subject
  };
  const std::vector<Covariate>& covariates() const { return covariates_; }

 private:
  [[noreturn]] void refuse(std::int64_t row, std::string_view cause) const;
  // 0 for an empty cell, and where there is no such column.
  double number(const TableColumn* column, std::int64_t row) const;
  std::int64_t whole_number(const TableColumn* column, std::int64_t row, std::int64_t most) const;
  void read_dose(std::int64_t row, Record& record) const;
  void find_data_columns();
  void survey_rows();
  void add_covariate(const std::string& name, bool is_state);

  const abi::Manifest* model_;
  RunTable rows_;
  const TableColumn *time_, *amount_, *event_, *compartment_, *rate_, *duration_, *additional_, *interval_,
      *steady_state_, *missing_, *value_, *value_id_;
  std::vector<int> states_;               // that the labels of CMT stand for, or -1
  std::vector<int> observed_;             // that the labels of DVID stand for, or -1
  std::vector<const TableColumn*> data_;  // for each of the model's `observed`, or null
  std::vector<std::string> dosed_;
  std::string needs_;
  std::vector<Covariate> covariates_;
};

struct RecordTables {
  HostTimeTable doses;
  ObservationTables observations;
};

// `begin` is when the recording begins.
RecordTables record_tables(const Records& records, const abi::Manifest& program, const Subjects& subjects,
                           double begin);

}  // namespace odec
