// distance(e, file): the root mean square difference from the rows of a table that lie in the window.
#include <algorithm>

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/step_function.h"
#include "compiler/integrate/time_table_view.h"
#include "compiler/numerics/compensated_sum.h"

namespace odec::integrate {
namespace {

int table_number_of(const derive::Problem& problem, const derive::Summary& summary) {
  const std::vector<std::string> files = problem.data_files();
  return abi::first_data_table + (std::ranges::find(files, summary.data_file) - files.begin());
}

class Distance final : public Accumulator {
 public:
  Distance(Run& run, const derive::Summary& summary)
      : run_(run),
        table_number_(table_number_of(run.problem, summary)),
        wants_tangent_(summary.tangent),
        subject_(run, {summary.subject, summary.tangent ? summary.tangent : summary.subject}, 0, 2),
        row_(run.integer(0)),
        time_(run.time(0)),
        squares_(run.builder, run.config.real),
        slopes_(run.builder, run.config.real),
        count_(run.integer(0)),
        is_cut_short_(boolean(run.builder, false)) {}

  void start_run() override {
    const TimeTableView data = table();
    move_to(data, data.begin);
    while_(
        run_.builder,
        [&] {
          return time_ < run_.clock.recording_start() - run_.clock.rounding_at(run_.clock.recording_start());
        },
        [&] { move_to(data, row_ + 1); });
    is_cut_short_ = false;
  }

  void clear() override {
    squares_.clear();
    slopes_.clear();
    count_ = 0;
  }

  void accumulate(const Segment& segment) override {
    compare_until(segment.samples_until, segment.dense, [&] { return run_.theta_at(segment.dense, time_); });
  }

  // A run that stops before the data do must not look like a good fit.
  void accumulate_last(const DenseOutput& point) override {
    compare_until(point.start + run_.clock.rounding_at(point.start) + 1e-300, point,
                  [&] { return run_.number(0); });
    is_cut_short_ = time_ <= run_.clock.end();
  }

  Vec results() const override {
    const Real count = to_real(run_.config.real, count_), distance = sqrt(squares_.get() / count);
    const Real tangent = select(distance == 0, 0, slopes_.get() / (count * distance));
    return one_result(select(is_cut_short_, NAN, wants_tangent_ ? tangent : distance));
  }

 private:
  TimeTableView table() const { return {run_, table_number_, 2}; }

  void move_to(const TimeTableView& data, Int row) {
    row_ = row;
    time_ = data.time(row);
  }

  void compare_until(Real until, const DenseOutput& dense, const std::function<Real()>& theta) {
    while_(
        run_.builder, [&] { return time_ < until; },
        [&] {
          const TimeTableView data = table();
          const Vec values = subject_.at(subject_.restrict(dense), theta());
          const Real miss = values[0] - run_.to_working(data.cell(row_, 1));
          squares_.add(miss * miss);
          slopes_.add(miss * values[1]);
          count_ = count_ + 1;
          move_to(data, row_ + 1);
        });
  }

  Run& run_;
  int table_number_;
  bool wants_tangent_;
  StepFunction subject_;  // and its tangent
  Var<Int> row_;
  Var<Real> time_;
  CompensatedSum squares_;
  CompensatedSum slopes_;
  Var<Int> count_;
  Var<Bool> is_cut_short_;
};

}  // namespace

std::unique_ptr<Accumulator> make_distance(Run& run, const derive::Summary& summary) {
  return std::make_unique<Distance>(run, summary);
}

}  // namespace odec::integrate
