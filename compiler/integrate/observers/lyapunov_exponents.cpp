// lyapunov() and lyapunov(k): how much the logarithms of the tangents' lengths grow over a window, divided by
// the window's length.
#include "compiler/integrate/events/lyapunov_renormaliser.h"
#include "compiler/integrate/observers/accumulator.h"

namespace odec::integrate {
namespace {

// Each value goes to the place of its rank. A NaN leaves a place unfilled.
Vec in_falling_order(const Vec& values) {
  Builder& builder = values.builder();
  const VecVar sorted(values.map([&](Int) { return real(builder, values.type(), NAN); }));
  const LocalArray<Real> unsorted = values.in_memory();
  for_(builder, values.size(), [&](Int i) {
    Var<Int> rank(int32(builder, 0));
    for_(builder, values.size(), [&](Int j) {
      rank = rank + to_int(Type::i32, unsorted[j] > unsorted[i] || (j < i && !(unsorted[j] < unsorted[i])));
    });
    for_(builder, values.size(),
         [&](Int j) { if_(rank == j, [&] { sorted.elements().set(j, unsorted[i]); }); });
  });
  return sorted.get();
}

class LyapunovExponents final : public Accumulator {
 public:
  LyapunovExponents(Run& run, const derive::Summary& summary)
      : run_(run),
        count_(std::max<size_t>(summary.amount, 1)),
        first_{Var(run.time(0)), VecVar(run.builder, Type::f64, count_)},
        latest_{Var(run.time(0)), VecVar(run.builder, Type::f64, count_)},
        is_in_jump_(boolean(run.builder, false)) {}

  bool reads_every_step() const override { return false; }
  void start_run() override {
    is_in_jump_ = false;
    read(run_.t(), run_.y.get());
  }
  void clear() override {
    first_.time = latest_.time;
    first_.logarithms.set(latest_.logarithms.get());
  }
  void note_boundary(const Segment& before) override { read(before.end, before.dense.at(before.to)); }
  // A run that stops does not complete its jump.
  void note_jump(Side side) override {
    if (side == Side::before) read(run_.t(), run_.y.get());
    is_in_jump_ = side == Side::before;
  }
  void accumulate_last(const DenseOutput& /*point*/) override {
    if_(!is_in_jump_, [&] { read(run_.t(), run_.y.get()); });
  }
  // Over a finite time, exponents that are close may come out in either order.
  Vec results() const override {
    const Vec first = first_.logarithms.get(), latest = latest_.logarithms.get();
    const Vec rates = generate(run_.builder, run_.config.real, count_, [&](Int j) {
      return run_.to_working((latest[j] - first[j]) / (latest_.time - first_.time));
    });
    return count_ == 1 ? rates : in_falling_order(rates);
  }

 private:
  struct Reading {
    Var<Real> time;
    VecVar logarithms;
  };

  void read(Real time, const Vec& y) {
    latest_.time = time;
    latest_.logarithms.set(logarithms_of_growth(run_, time, y).slice(0, count_));
  }

  Run& run_;
  size_t count_;
  Reading first_;
  Reading latest_;
  Var<Bool> is_in_jump_;
};

}  // namespace

std::unique_ptr<Accumulator> make_lyapunov_exponents(Run& run, const derive::Summary& summary) {
  return std::make_unique<LyapunovExponents>(run, summary);
}

}  // namespace odec::integrate
