#include "tests/oracle/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/syntax/parse.h"
#include "tests/oracle/enclosure.h"

namespace odec::oracle {
namespace {

using Piece = Trajectory::Piece;
using syntax::Expression;

Expression parsed(const std::string& text) {
  return syntax::parse_expression(syntax::decode({"flag", text}));
}

struct Summary {
  std::string name;
  std::string kind;
  std::vector<Node> subject;  // and as many of its derivatives by time as it needs
  double amount;              // the second argument
};

Summary read_summary(WrittenModel& model, const std::string& name, const Expression& spec) {
  // An average needs none, but a slope's switches put the subject's kinks between the pieces.
  const int derivatives = spec.name == "apd" ? 2 : 1;
  Summary summary{name, spec.name, {}, spec.operands.back().number};
  Expression e = spec.operands.front();
  for (int order = 0; order <= derivatives; ++order, e = make_unary(syntax::Kind::prime, {}, e))
    summary.subject.push_back(model.scalar(e));
  return summary;
}

// Between two neighbours, the subject and the derivatives that were looked at are monotonic, or else jump.
struct Knot {
  double t;
  double value;
  const Piece* piece;
};

// One summary over one window.
class Summariser {
 public:
  Summariser(Trajectory& trajectory, const Question& question, const Summary& summary, double from, double to)
      : trajectory_(trajectory),
        question_(question),
        summary_(summary),
        recording_start_(question.start + question.warmup),
        from_(from),
        planned_to_(to),
        to_(std::min(to, trajectory.end())) {}

  double value() {
    const std::string& kind = summary_.kind;
    const std::set<std::string> of_samples{"mean", "std", "rms", "min", "max"};
    const bool is_sampled = question_.sample_every > 0 && of_samples.contains(kind);
    if (kind == "count" || kind == "first" || kind == "last" || kind == "period") return of_crossings();
    if (kind == "apd") return pulse_length();
    if (kind == "distance") return distance();
    if (kind.ends_with("min") || kind.ends_with("max")) {
      const std::vector<Knot> knots = is_sampled ? samples() : knots_from(from_);
      if (knots.empty()) return NAN;
      const Knot extreme = kind.ends_with("min") ? std::ranges::min(knots, {}, &Knot::value)
                                                 : std::ranges::max(knots, {}, &Knot::value);
      return kind.starts_with("time") ? extreme.t : extreme.value;
    }
    const auto mean_of = [&](const std::function<double(double)>& f) {
      if (!is_sampled) return integral(f) / (to_ - from_);
      double sum = 0;
      for (const Knot& sample : samples()) sum += f(sample.value);
      return sum / samples().size();
    };
    const double mean = mean_of(std::identity()), centre = kind == "std" ? mean : 0;
    if (kind == "std" || kind == "rms")
      return std::sqrt(mean_of([&](double e) { return (e - centre) * (e - centre); }));
    return kind == "mean" ? mean : mean * (to_ - from_);
  }

  // Those that the subject rises to and falls from by more than `margin`.
  std::vector<Knot> peaks(double margin) {
    const double up = summary_.kind == "peaks" ? 1 : -1;
    const std::vector<Knot> knots = knots_from(from_);
    std::vector<Knot> found;
    Knot turn = knots.front();
    double direction = -up;
    for (const Knot& knot : knots) {
      const double gain = direction * (knot.value - turn.value);
      if (gain < -margin && direction == up) found.push_back(turn);
      if (gain < -margin) direction = -direction;
      if (gain > 0 || gain < -margin) turn = knot;
    }
    return found;
  }

 private:
  double at(const Piece& piece, double t, size_t order = 0) {
    return trajectory_.value(summary_.subject[order], piece, t);
  }

  void for_each_piece(double from, const std::function<void(const Piece&, double a, double b)>& visit) {
    for (const Piece& piece : trajectory_.pieces())
      if (piece.to > from && piece.from < to_)
        visit(piece, std::max(piece.from, from), std::min(piece.to, to_));
  }

  // By Gauss's rule with two points.
  double integral(const std::function<double(double)>& f) {
    double sum = 0;
    for_each_piece(from_, [&](const Piece& piece, double a, double b) {
      for (const double side : {-1, 1})
        sum += (b - a) / 2 * f(at(piece, (a + b + side * (b - a) / std::sqrt(3)) / 2));
    });
    return sum;
  }

  std::vector<Knot> knots_from(double from) {
    std::vector<Knot> knots;
    for_each_piece(from, [&](const Piece& piece, double a, double b) {
      std::set<double> times{a, b};
      for (size_t order = 1; order < summary_.subject.size(); ++order)
        if (const double last = at(piece, b, order); at(piece, a, order) * last < 0)
          times.insert(bisect(a, b, [&](double t) { return at(piece, t, order) * last > 0; }));
      for (const double t : times) knots.push_back({t, at(piece, t), &piece});
    });
    return knots;
  }

  std::vector<Knot> samples() {
    std::vector<Knot> found;
    for (int i = 1; recording_start_ + i * question_.sample_every <= to_; ++i)
      if (const double t = recording_start_ + i * question_.sample_every; t > from_)
        found.push_back({t, trajectory_.value(summary_.subject[0], t)});
    return found;
  }

  double of_crossings() {
    std::vector<double> times;
    bool held = true;
    for_each_piece(from_, [&](const Piece& piece, double a, double) {
      if (const bool holds = at(piece, a) != 0; !std::exchange(held, holds) && holds) times.push_back(a);
    });
    if (summary_.kind == "count") return times.size();
    if (times.empty()) return NAN;
    if (summary_.kind == "period") return (times.back() - times.front()) / (times.size() - 1);
    return summary_.kind == "first" ? times.front() : times.back();
  }

  double distance() {
    double sum = 0, rows = 0;
    // A row after a stop has no value, in whichever window it lies.
    for (const auto& [t, measured] : question_.data)
      if (from_ <= t && (t < planned_to_ || to_ < planned_to_)) {
        sum += std::pow(trajectory_.value(summary_.subject[0], t) - measured, 2);
        ++rows;
      }
    return std::sqrt(sum / rows);
  }

  double pulse_length() {
    constexpr double least_jump = 1e-8;
    const std::vector<Knot> knots = knots_from(recording_start_);
    double foot = knots.front().value, peak = foot, steepest = 0, begin = NAN, last_height = 0, length = NAN;
    for (size_t i = 1; i < knots.size(); ++i) {
      const Knot &before = knots[i - 1], &knot = knots[i];
      const bool jumps_up = knot.t == before.t && knot.value > before.value + least_jump;
      if (const double slope = jumps_up ? HUGE_VAL : at(*knot.piece, knot.t, 1); slope > steepest) {
        steepest = slope;
        begin = knot.t;
      }
      peak = std::max(peak, knot.value);
      const double height = peak - foot, level = peak - summary_.amount * height;
      if (knot.value > level || (height < least_jump && knot.value > foot - least_jump)) continue;
      if (height > least_jump && height >= last_height / 4) {
        const double end = bisect(before.t, knot.t, [&](double t) { return at(*knot.piece, t) <= level; });
        if (end >= from_) length = end - begin;
        last_height = height;
      }
      foot = peak = knot.value;
      steepest = 0;
    }
    return length;
  }

  Trajectory& trajectory_;
  const Question& question_;
  const Summary& summary_;
  double recording_start_;
  double from_;
  double planned_to_;
  double to_;  // earlier, if the run stops
};

void add_summary(Answers& answers, long window, const Summary& summary, Summariser summariser,
                 double disturbance) {
  const auto add = [&](const std::string& suffix, double value) {
    answers.values[{Place::summaries, window, summary.name + suffix}] = value;
  };
  if (summary.kind != "peaks" && summary.kind != "troughs") return add("", summariser.value());
  const std::vector<Knot> peaks = summariser.peaks(1e-9 + 30 * std::abs(disturbance));
  add(".count", peaks.size());
  for (size_t i = 0; i < peaks.size() && i < summary.amount; ++i) {
    add(fmt::format(".time[{}]", i + 1), peaks[i].t);
    add(fmt::format(".value[{}]", i + 1), peaks[i].value);
  }
}

}  // namespace

Answers answer(const std::string& model, const Question& question, Trajectory::Request request) {
  WrittenModel written(syntax::parse_file(syntax::decode({"reference.ode", model})));
  std::map<std::string, Node> columns = written.elements(syntax::Role::state);
  columns.merge(written.elements(syntax::Role::unknown));
  for (const std::string& name : question.saved) columns[name] = written.scalar(parsed(name));
  for (const auto& [name, node] : columns) request.subjects.push_back(node);
  std::vector<Summary> summaries;
  for (const auto& [name, spec] : question.summaries)
    if (spec != "lyapunov()")
      request.subjects.append_range(
          summaries.emplace_back(read_summary(written, name, parsed(spec))).subject);
  const Node duration = written.scalar(parsed(question.duration));
  const double recording_start = question.start + question.warmup;
  request.start = question.start;
  request.end = recording_start + enclose(written, request.parameters, f64)[duration].value;

  Trajectory trajectory(written, request);
  Answers answers{trajectory.was_stopped()};
  for (const auto& [name, node] : columns)
    answers.values[{Place::final, 0, name}] = trajectory.value(node, trajectory.end());
  std::vector<double> times = question.save_at;
  for (int i = 0; question.save_every > 0 && recording_start + i * question.save_every <= request.end; ++i)
    times.push_back(recording_start + i * question.save_every);
  for (long row = 0; row < std::ssize(times); ++row)
    for (const std::string& name : question.saved)
      answers.values[{Place::series, row, name}] = trajectory.value(columns.at(name), times[row]);
  const double length =
      question.summary_every > 0 ? question.summary_every : 2 * (request.end - recording_start);
  for (long window = 0; recording_start + window * length < trajectory.end(); ++window) {
    const double from = recording_start + window * length, to = std::min(from + length, request.end);
    for (const Summary& summary : summaries)
      add_summary(answers, window, summary, {trajectory, question, summary, from, to}, request.disturbance);
  }
  return answers;
}

}  // namespace odec::oracle
