// distance(e, file): the root mean square difference from the rows of a table that lie in the window.
#include <algorithm>

#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/timeline.h"
#include "compiler/integrate/track.h"
#include "compiler/numerics/compensated_sum.h"

namespace odec::integrate {
namespace {

int timeline_of(const derive::Problem& problem, const model::Summary& summary) {
  const std::vector<std::string> files = problem.data_files();
  return abi::first_data_timeline + (std::ranges::find(files, summary.data_file) - files.begin());
}

class Distance final : public Accumulator {
 public:
  Distance(Run& run, const model::Summary& summary)
      : run_(run),
        timeline_(timeline_of(run.problem, summary)),
        subject_(run, {summary.subject}, 0, 2),
        row_(run.integer(0)),
        time_(run.time(0)),
        squares_(run.builder, run.options.real),
        count_(run.integer(0)),
        is_cut_short_(boolean(run.builder, false)) {}

  void start_run() override {
    const Timeline data = table();
    move_to(data, data.begin);
    while_(
        run_.builder, [&] { return time_ < run_.origin() - slack_at(run_.origin()); },
        [&] { move_to(data, row_ + 1); });
    is_cut_short_ = false;
  }

  void clear() override {
    squares_.clear();
    count_ = 0;
  }

  void absorb(const Segment& segment) override {
    compare_until(segment.end - slack_at(segment.end), segment.arc,
                  [&] { return segment.arc.theta_at(time_); });
  }

  // A run that stops before the data do must not look like a good fit.
  void absorb_last(const Arc& point) override {
    compare_until(point.start + slack_at(point.start) + 1e-300, point, [&] { return run_.number(0); });
    is_cut_short_ = time_ <= run_.end();
  }

  Vec results() const override {
    return one_result(select(is_cut_short_, NAN, sqrt(squares_.get() / to_real(run_.options.real, count_))));
  }

 private:
  Timeline table() const { return {run_, timeline_, 2}; }

  void move_to(const Timeline& data, Int row) {
    row_ = row;
    time_ = data.time(row);
  }

  void compare_until(Real until, const Arc& arc, const std::function<Real()>& theta) {
    while_(
        run_.builder, [&] { return time_ < until; },
        [&] {
          const Timeline data = table();
          const Real miss = subject_.at(subject_.focus(arc), theta())[0] - run_.narrow(data.cell(row_, 1));
          squares_.add(miss * miss);
          count_ = count_ + 1;
          move_to(data, row_ + 1);
        });
  }

  Run& run_;
  int timeline_;
  Track subject_;
  Var<Int> row_;
  Var<Real> time_;
  CompensatedSum squares_;
  Var<Int> count_;
  Var<Bool> is_cut_short_;
};

}  // namespace

std::unique_ptr<Accumulator> make_distance(Run& run, const model::Summary& summary) {
  return std::make_unique<Distance>(run, summary);
}

}  // namespace odec::integrate
