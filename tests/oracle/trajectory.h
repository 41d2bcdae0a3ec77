// A written model solved by SUNDIALS's CVODE to about ten digits, as a reference that owes nothing to the
// compiler. Its steps are too short to miss a feature of the tests' models. Each comparison and rounding is
// held during a step, and the solver starts anew where one changes.
//
// It takes scalar events, and at most one constraint, whose residual rises or falls with its unknown.
#pragma once

#include "tests/oracle/written_model.h"

namespace odec::oracle {

// The first time in (from, to] at which `has_happened` holds, given that it does at `to`.
double bisect(double from, double to, const std::function<bool(double)>& has_happened);

class Trajectory {
 public:
  struct Request {
    Point parameters;
    double start = 0;
    double end = 0;
    Point scales;  // of the states that are not of the order of 1
    // The initial values and the rates are wrong by this fraction.
    double disturbance = 0;
    std::vector<Node> subjects;  // all that `value` will be asked for
  };

  // An interval on which the states are polynomials, and nothing jumps.
  struct Piece {
    double from;
    double to;
    double centre;
    std::vector<std::vector<double>> derivatives;  // at the centre, by order and state
    std::shared_ptr<const std::vector<double>> modes;
  };

  Trajectory(WrittenModel& model, Request request);

  // The last has no length, and holds the final values.
  const std::vector<Piece>& pieces() const { return pieces_; }
  double end() const { return pieces_.back().to; }
  bool was_stopped() const { return was_stopped_; }

  double value(Node subject, const Piece& piece, double t);
  double value(Node subject, double t);  // NaN after the end

 private:
  struct Event {
    Node level;  // it fires when this rises; an equality, when it changes along the solution
    bool is_equality;
    std::vector<std::pair<size_t, Node>> assignments;
    bool stops;
  };
  class Cvode;

  void read_model(WrittenModel& model);
  Event read_event(WrittenModel& model, const syntax::Event& event) const;
  void compute(const std::vector<Node>& order, const std::vector<double>* modes);
  void move_to(double t, const double* y);
  void rates(double t, const double* y, double* rates);
  void solve();
  void cross(double t, std::vector<double>& y);

  const std::vector<Operation>& operations_;
  Request request_;
  Node time_;
  std::vector<Node> states_;
  std::vector<Node> rates_;
  Node unknown_ = no_node;
  Node residual_ = no_node;
  std::vector<Event> events_;

  // Lists of operations, in the order of evaluation.
  std::vector<Node> all_;
  std::vector<Node> for_rates_;
  std::vector<Node> for_residual_;
  std::vector<Node> for_switches_;
  std::map<Node, std::vector<Node>> for_subject_;
  std::vector<Node> switches_;

  std::vector<double> values_;                        // of all operations, where they were last computed
  std::shared_ptr<const std::vector<double>> modes_;  // the same, at the last restart
  std::vector<Piece> pieces_;
  bool was_stopped_ = false;
};

}  // namespace odec::oracle
