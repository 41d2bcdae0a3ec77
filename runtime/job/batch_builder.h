// A batch under construction: its axes, and which values are spoken for. Its members throw UserError.
#pragma once

#include <map>

#include "runtime/job/batch.h"
#include "runtime/options/message.h"

namespace odec {

class BatchBuilder {
 public:
  using Match = SettableNames::Match;

  BatchBuilder(const Options& options, const SettableNames& names) : options(options), names(names) {}

  // The new axis is the fastest so far, and the last `members` of the varied values lie along it.
  void add_axis(std::string name, std::int64_t size, std::size_t members);
  void vary(const Match& targets, decltype(Varied::source) source, const Message& origin);
  // The next varied value follows the ids of an earlier result, whose axis is not there yet.
  void follow_earlier_ids() { by_subject_.push_back(batch.varied.size()); }
  void fix(int target, double value) { fixed_[target] = value; }
  // Returns whether it is a constant or a large matrix.
  bool set_whole(Assignment set);
  // Returns its label.
  std::string new_factor(const std::string& name);
  // All columns must lie on one device.
  void note_place(const Column& column);

  bool is_varied(int target) const { return varied_by_.contains(target); }
  bool is_free(int target) const { return !is_varied(target) && !fixed_.contains(target); }
  bool is_left_alone(const std::string& name) const;
  [[noreturn]] void refuse_twice(int target, const Message& origin) const;

  Batch finish() &&;

  const Options& options;
  const SettableNames& names;
  Batch batch;

 private:
  std::optional<Column> first_column_;
  std::map<int, Message> varied_by_;
  std::map<int, double> fixed_;
  std::vector<std::size_t> by_subject_;
};

}  // namespace odec
