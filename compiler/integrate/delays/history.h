#pragma once

#include "compiler/integrate/run.h"

namespace odec::integrate {

// What a run keeps of its past: for each accepted step a record with the dense output of the delayed signals,
// which are the *channels*. The records lie in a ring in device memory. A run that looks for one that the
// ring has lost is solved again with a longer ring, so no result depends on its length.
//
// After the accepted steps there may be a *draft*, a guess at the step that is being taken. Before the first
// record, number -1 holds the initial values for ever.
class History {
 public:
  // For each lane; a group has SolveArguments::history_capacity records, and one more.
  static std::int64_t record_bytes(const derive::Problem& problem, const KernelConfig& config);

  explicit History(Run& run);

  void start();
  void keep_initial_values() const;
  // The draft is the present values, held constant.
  void draft_present();
  void draft(const DenseOutput& step, Bool is_usable);
  void accept_draft();

  Int count() const { return count_; }  // of accepted steps
  Bool is_outgrown() const { return is_outgrown_; }
  void note_outgrown(Bool condition) { is_outgrown_ = is_outgrown_ || condition; }

  // The variables among the channels come first, in this order.
  const std::vector<size_t>& variables() const { return layout_.variables; }
  bool has_inputs() const { return !layout_.inputs.empty(); }
  size_t channel_of(Expr signal) const { return layout_.channels.at(signal); }

  Real constant_length(Int lag) const { return lengths_[lag]; }
  // Keeps a tracked lag to these records, which are continued beyond their ends.
  void confine(Int lag, Int first, Int last) const;

  struct Found {
    Int record;
    Bool is_lost;
  };
  // It starts from the lag's last record, so a time near the last one is found at once.
  Found find(Int lag, Real time) const;
  Int newest() const { return newest_; }
  Real start_of(Int record) const;

  struct Place {
    Int offset;  // of the record's coefficients
    Real theta;
    Real per_length;
  };
  Place place(Int record, Real time) const;
  Real value(const Place& place, Int channel, int derivative) const;
  // A lower or an upper bound on that, from one place of a record to another.
  Real bound(const Place& from, const Place& to, Int channel, int derivative, Op side) const;

  // Beside the records there is a ring of as many notes, each of `note_size` numbers.
  static size_t note_size(const derive::Problem& problem);
  Int capacity() const { return run_.count(&SolveArguments::history_capacity); }
  Real note(Int number, size_t field) const;
  void set_note(Int number, size_t field, Real value) const;

  // A few indices are visited one by one, and more in a loop, which a team may share.
  void for_each(size_t count, const std::function<void(Int)>& visit) const;

 private:
  struct RecordLayout {
    RecordLayout(const derive::Problem& problem, const Method& method);

    std::vector<size_t> variables;
    std::vector<Expr> inputs;
    ExprMap<size_t> channels;
    size_t terms;     // of each channel's polynomial
    bool is_on_grid;  // record k starts at k steps after the start, so it needs no times of its own
    size_t header;    // numbers in f64: the start, the reciprocal of the length, and a note
    // A straight line that ends where the next one starts needs only its first value.
    bool is_polygon() const { return is_on_grid && terms == 2; }
    size_t stored_terms() const { return is_polygon() ? 1 : terms; }
    size_t coefficients() const { return channels.size() * stored_terms(); }
  };

  Int slot_of(Int record) const;
  Int header_offset(Int slot) const;
  Int coefficient_offset(Int slot) const;
  Int next_offset(Int offset) const;
  Pointer<Real> header_field(size_t field) const;
  Pointer<Real> coefficient(Int channel, size_t power) const;
  std::vector<Real> polynomial(const Place& place, Int channel, int derivative) const;
  Int oldest() const { return max(count_ + (layout_.is_polygon() ? 2 : 1) - capacity(), 0); }
  Real grid_position(Real time) const;
  void write(Int slot, const DenseOutput& step, Bool is_usable) const;

  Run& run_;
  RecordLayout layout_;
  Int lane_;
  Int headers_;  // addresses of the group's memory
  Int coefficients_;
  std::optional<Formula> input_terms_;
  std::optional<Formula> length_values_;
  LocalArray<Real> lengths_;
  LocalArray<Int> cursors_;
  LocalArray<Int> firsts_;
  LocalArray<Int> lasts_;
  Var<Real> longest_;  // of the constant delays that are shorter than the run
  Var<Int> count_;
  Var<Int> newest_;
  Var<Bool> is_outgrown_;
};

}  // namespace odec::integrate
