#include "tests/oracle/trajectory.h"

#include <cvode/cvode.h>
#include <fmt/format.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <algorithm>
#include <cmath>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "compiler/syntax/parse.h"

namespace odec::oracle {
namespace {

using syntax::Role;

constexpr double tolerance = 1e-13;
constexpr double longest_step = 0.004;
constexpr double time_resolution = 1e-13;
constexpr size_t most_pieces = 200'000;

std::vector<double> states_at(const Trajectory::Piece& piece, double t) {
  std::vector<double> y = piece.derivatives.back();
  for (size_t order = piece.derivatives.size() - 1; order > 0; --order)
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = piece.derivatives[order - 1][i] + y[i] * (t - piece.centre) / order;
  return y;
}

}  // namespace

double bisect(double from, double to, const std::function<bool(double)>& has_happened) {
  while (to - from > time_resolution) {
    const double middle = (from + to) / 2;
    (has_happened(middle) ? to : from) = middle;
  }
  return to;
}

class Trajectory::Cvode {
 public:
  Cvode(Trajectory& owner, const std::vector<double>& scales) {
    const auto size = static_cast<sunindextype>(scales.size());
    SUNContext_Create(SUN_COMM_NULL, &context_);
    y_ = N_VNew_Serial(size, context_);
    matrix_ = SUNDenseMatrix(size, size, context_);
    linear_solver_ = SUNLinSol_Dense(y_, matrix_, context_);
    memory_ = CVodeCreate(CV_BDF, context_);
    std::ranges::transform(scales, N_VGetArrayPointer(y_), [](double scale) { return tolerance * scale; });
    const auto rates = [](double t, N_Vector y, N_Vector rates, void* trajectory) {
      static_cast<Trajectory*>(trajectory)->rates(t, N_VGetArrayPointer(y), N_VGetArrayPointer(rates));
      return 0;
    };
    CVodeInit(memory_, rates, 0, y_);
    CVodeSVtolerances(memory_, tolerance, y_);
    CVodeSetUserData(memory_, &owner);
    CVodeSetLinearSolver(memory_, linear_solver_, matrix_);
    CVodeSetMaxStep(memory_, longest_step);
    CVodeSetMaxErrTestFails(memory_, 50);  // for kinks
  }
  Cvode(const Cvode&) = delete;
  Cvode& operator=(const Cvode&) = delete;
  ~Cvode() {
    CVodeFree(&memory_);
    SUNLinSolFree(linear_solver_);
    SUNMatDestroy(matrix_);
    N_VDestroy(y_);
    SUNContext_Free(&context_);
  }

  void restart(double t, const std::vector<double>& y) {
    std::ranges::copy(y, N_VGetArrayPointer(y_));
    CVodeReInit(memory_, t, y_);
  }

  Piece step(double from) {
    Piece piece{.from = from};
    ensure(CVode(memory_, from + 1, y_, &piece.to, CV_ONE_STEP) == CV_SUCCESS, "CVODE has failed");
    piece.centre = piece.to;
    int order = 0;
    CVodeGetLastOrder(memory_, &order);
    for (int k = 0; k <= order; ++k) {
      CVodeGetDky(memory_, piece.centre, k, y_);
      piece.derivatives.emplace_back(N_VGetArrayPointer(y_), N_VGetArrayPointer(y_) + N_VGetLength(y_));
    }
    return piece;
  }

 private:
  SUNContext context_ = nullptr;
  N_Vector y_;
  SUNMatrix matrix_;
  SUNLinearSolver linear_solver_;
  void* memory_;
};

Trajectory::Trajectory(WrittenModel& model, Request request)
    : operations_(model.operations()), request_(std::move(request)), time_(model.time()) {
  read_model(model);
  request_.parameters["t"] = request_.start;
  values_.resize(operations_.size());
  for (Node node = 0; node < std::ssize(operations_); ++node) {
    const Operation& operation = operations_[node];
    if (operation.constant)
      values_[node] = *operation.constant;
    else if (operation.kind != Operation::Kind::variable)
      compute({node}, nullptr);
    else
      values_[node] = request_.parameters.contains(operation.name) ? request_.parameters.at(operation.name)
                                                                   : values_[operation.operands[0]];
  }
  solve();
}

void Trajectory::read_model(WrittenModel& model) {
  for (const auto& [name, node] : model.elements(Role::state)) {
    states_.push_back(node);
    rates_.push_back(model.rate_of(name));
  }
  for (const auto& [name, node] : model.elements(Role::unknown)) unknown_ = node;
  for (const syntax::Statement& statement : model.file().statements)
    if (statement.role == Role::constraint) residual_ = model.scalar(statement.value);
  std::vector<Node> roots = rates_;
  roots.append_range(request_.subjects);
  for (const syntax::Event& written : model.file().events) {
    const Event& event = events_.emplace_back(read_event(model, written));
    roots.push_back(event.level);
    for (const auto& [state, value] : event.assignments) roots.push_back(value);
  }

  const auto order_for = [&](const std::vector<Node>& some) {
    std::vector<Node> order = model.needed_for(some);
    std::erase_if(order, [&](Node node) {
      return operations_[node].constant || operations_[node].kind == Operation::Kind::variable;
    });
    return order;
  };
  all_ = order_for(roots);
  for_rates_ = order_for(rates_);
  for_residual_ = order_for({residual_});
  for (const Node subject : request_.subjects) for_subject_[subject] = order_for({subject});
  std::ranges::copy_if(all_, std::back_inserter(switches_), [&](Node node) {
    return operations_[node].function && operations_[node].function->behaviour == Behaviour::step;
  });
  for_switches_ = order_for(switches_);
}

Trajectory::Event Trajectory::read_event(WrittenModel& model, const syntax::Event& event) const {
  const auto text = [&](size_t i) { return event.arguments.at(i).span.text(); };
  const syntax::Expression& first = event.arguments.front();
  const bool is_equality = first.operators == std::vector{syntax::Operator::equal};
  std::string level;
  if (event.trigger == syntax::Trigger::every)
    level = fmt::format("max(floor((t - ({}))/({})), -1)", text(1), text(0));
  else if (event.trigger == syntax::Trigger::at)
    for (size_t i = 0; i < event.arguments.size(); ++i) level += fmt::format("+(t >= {})", text(i));
  else
    level = is_equality ? replaced(text(0), "==", "<") : text(0);
  Event result{
      model.scalar(syntax::parse_expression(syntax::decode({"event", level}))), is_equality, {}, event.stops};
  for (const syntax::Statement& assignment : event.assignments)
    result.assignments.emplace_back(
        std::ranges::find(states_, model.scalar(assignment.target)) - states_.begin(),
        model.scalar(assignment.value));
  return result;
}

// With `modes`, the switches keep the values that they have there.
void Trajectory::compute(const std::vector<Node>& order, const std::vector<double>* modes) {
  for (const Node node : order) {
    const Operation& operation = operations_[node];
    const auto [a, b, c] = operation.operands;
    if (operation.kind == Operation::Kind::select)
      values_[node] = values_[values_[a] != 0 ? b : c];
    else if (modes && operation.function->behaviour == Behaviour::step)
      values_[node] = (*modes)[node];
    else
      values_[node] = operation.function->hardware.in_double(values_[a], values_[b == no_node ? a : b]);
  }
}

// Sets time and the states, and finds the unknown by the secant method.
void Trajectory::move_to(double t, const double* y) {
  values_[time_] = t;
  for (size_t i = 0; i < states_.size(); ++i) values_[states_[i]] = y[i];
  if (unknown_ == no_node) return;
  const auto residual = [&](double guess) {
    values_[unknown_] = guess;
    compute(for_residual_, nullptr);
    return values_[residual_];
  };
  double guess = values_[unknown_], change = 1e-3, last = residual(guess - change);
  for (int round = 0; std::abs(change) > 1e-15; ++round) {
    ensure(round < 100, "the secant method has failed");
    const double now = residual(guess);
    change = now == last ? 0 : change * now / (last - now);
    guess += change;
    last = now;
  }
  values_[unknown_] = guess;
}

void Trajectory::rates(double t, const double* y, double* rates) {
  move_to(t, y);
  compute(for_rates_, modes_.get());
  for (size_t i = 0; i < rates_.size(); ++i)
    rates[i] = values_[rates_[i]] * (1 + request_.disturbance * std::cos(3 * t + i));
}

void Trajectory::solve() {
  std::vector<double> y, scales;
  for (const Node state : states_) {
    y.push_back(values_[state] * (1 + request_.disturbance));
    const auto scale = request_.scales.find(operations_[state].name);
    scales.push_back(scale == request_.scales.end() ? 1 : scale->second);
  }
  Cvode cvode(*this, scales);
  double t = request_.start;
  move_to(t, y.data());
  compute(all_, nullptr);
  modes_ = std::make_shared<std::vector<double>>(values_);
  cvode.restart(t, y);
  while (t < request_.end && !was_stopped_) {
    ensure(pieces_.size() < most_pieces, "the reference takes too many steps");
    Piece& piece = pieces_.emplace_back(cvode.step(t));
    piece.modes = modes_;
    piece.to = std::min(piece.to, request_.end);
    const auto has_switched = [&](double when) {
      move_to(when, states_at(piece, when).data());
      compute(for_switches_, nullptr);
      return std::ranges::any_of(switches_, [&](Node node) { return values_[node] != (*modes_)[node]; });
    };
    const bool switches = has_switched(piece.to);
    if (switches) piece.to = bisect(piece.from, piece.to, has_switched);
    t = piece.to;
    y = states_at(piece, t);
    if (!switches) continue;
    cross(t, y);
    cvode.restart(t, y);
  }
  pieces_.push_back({t, t, t, {y}, modes_});
}

// Gives the switches their new values, and fires the events that are due, in their order.
void Trajectory::cross(double t, std::vector<double>& y) {
  std::vector<bool> is_due(events_.size());
  for (bool has_arrived = true; !was_stopped_; has_arrived = false) {
    move_to(t, y.data());
    compute(all_, nullptr);
    for (size_t i = 0; i < events_.size(); ++i) {
      const double rise = values_[events_[i].level] - (*modes_)[events_[i].level];
      if (events_[i].is_equality ? has_arrived && rise != 0 : rise > 0) is_due[i] = true;
    }
    modes_ = std::make_shared<std::vector<double>>(values_);
    const auto due = std::find(is_due.begin(), is_due.end(), true);
    if (due == is_due.end()) return;
    *due = false;
    const Event& event = events_[due - is_due.begin()];
    for (const auto& [state, value] : event.assignments) y[state] = values_[value];
    was_stopped_ = event.stops;
  }
}

double Trajectory::value(Node subject, const Piece& piece, double t) {
  move_to(t, states_at(piece, t).data());
  compute(for_subject_.at(subject), piece.modes.get());
  return values_[subject];
}

double Trajectory::value(Node subject, double t) {
  if (t > end()) return NAN;
  return value(subject, *std::prev(std::ranges::upper_bound(pieces_, t, {}, &Piece::from)), t);
}

}  // namespace odec::oracle
