// The subject's change over a window, divided by the window's length.
#include "compiler/integrate/observers/accumulator.h"
#include "compiler/integrate/step_function.h"

namespace odec::integrate {
namespace {

class MeanSlope final : public Accumulator {
 public:
  MeanSlope(Run& run, const derive::Summary& summary)
      : run_(run),
        subject_(run, {summary.subject}, 0, 3),
        first_{Var(run.time(0)), Var(run.number(0))},
        latest_{Var(run.time(0)), Var(run.number(0))},
        is_in_jump_(boolean(run.builder, false)) {}

  bool reads_every_step() const override { return false; }
  void start_run() override {
    is_in_jump_ = false;
    read_now();
  }
  void clear() override {
    first_.time = latest_.time;
    first_.value = latest_.value;
  }
  void note_boundary(const Segment& before) override {
    latest_.time = before.end;
    latest_.value = subject_.at(subject_.restrict(before.dense), before.to)[0];
  }
  void note_jump(Side side) override {
    if (side == Side::before) read_now();
    is_in_jump_ = side == Side::before;
  }
  // A run that stops does not complete its jump.
  void accumulate_last(const DenseOutput& /*point*/) override {
    if_(!is_in_jump_, [&] { read_now(); });
  }
  Vec results() const override {
    return one_result((latest_.value - first_.value) / run_.to_working(latest_.time - first_.time));
  }

 private:
  struct Reading {
    Var<Real> time;
    Var<Real> value;
  };

  void read_now() {
    note_boundary({DenseOutput::point(run_.t(), run_.y.get()), run_.number(0), run_.number(0), run_.t()});
  }

  Run& run_;
  StepFunction subject_;
  Reading first_;
  Reading latest_;
  Var<Bool> is_in_jump_;
};

}  // namespace

std::unique_ptr<Accumulator> make_mean_slope(Run& run, const derive::Summary& summary) {
  return std::make_unique<MeanSlope>(run, summary);
}

}  // namespace odec::integrate
