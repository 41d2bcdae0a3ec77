// What the cells of dosing records mean. record_tables.cpp puts the rows in order.
#include "runtime/job/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/options/message.h"
#include "runtime/tables/headings.h"
#include "runtime/tables/number_cells.h"

namespace odec {
namespace {

const std::vector<std::string> own_headings{"t",    "AMT", "EVID", "CMT", "RATE", "DUR",
                                            "ADDL", "II",  "SS",   "MDV", "DV",   "DVID"};
constexpr std::int64_t most_doses = 100'000'000;

RunTable read_records(InputFiles& files, const TableSource& source, const abi::Manifest& model) {
  std::vector<std::string> headings = own_headings;
  for (const std::string& name : model.observed)
    if (!std::ranges::contains(own_headings, name)) headings.push_back(name);
  const std::size_t listed = headings.size();
  for (const std::string& name : model.settable.labels)
    if (!std::ranges::contains(own_headings, name) && !std::ranges::contains(model.observed, name))
      headings.push_back(name);
  const auto kind_of = [](std::string_view name) {
    if (name == "CMT" || name == "DVID") return CellKind::id;
    return name == "t" ? CellKind::number : CellKind::number_or_empty;
  };
  return {files, "records", source, std::move(headings), kind_of, listed};
}

// Each label is one of the names, or its place from 1. One that says nothing stands for `otherwise`.
std::vector<int> places_of(const TableColumn* column, const std::vector<std::string>& names, int otherwise) {
  std::vector<int> places;
  if (column == nullptr) return places;
  for (const std::string& label : column->labels) {
    const auto named = std::ranges::find(names, name_for_heading(label, names));
    const double number = parse_number(label).value_or(-1);
    if (named != names.end())
      places.push_back(static_cast<int>(named - names.begin()));
    else if (number >= 1 && number <= static_cast<double>(names.size()) && number == std::floor(number))
      places.push_back(static_cast<int>(number) - 1);
    else
      places.push_back(number == 0 || says_missing(label) ? otherwise : -1);
  }
  return places;
}

std::size_t label_of(const TableColumn& column, std::int64_t row) {
  return static_cast<std::size_t>(column.numbers[row]);
}

}  // namespace

Records::Records(InputFiles& files, const TableSource& source, const abi::Manifest& model)
    : model_(&model),
      rows_(read_records(files, source, model)),
      time_(rows_.find("t")),
      amount_(rows_.find("AMT")),
      event_(rows_.find("EVID")),
      compartment_(rows_.find("CMT")),
      rate_(rows_.find("RATE")),
      duration_(rows_.find("DUR")),
      additional_(rows_.find("ADDL")),
      interval_(rows_.find("II")),
      steady_state_(rows_.find("SS")),
      missing_(rows_.find("MDV")),
      value_(rows_.find("DV")),
      value_id_(rows_.find("DVID")),
      states_(places_of(compartment_, model.states.labels, 0)),
      observed_(places_of(value_id_, model.observed, model.observed.size() == 1 ? 0 : -1)) {
  if (time_ == nullptr) refuse(-1, "the column `TIME` is missing");
  if (rows_.find("run") != nullptr) refuse(-1, "records go by `ID`, not by `run`");
  find_data_columns();
  survey_rows();
  for (std::size_t i = 0; i < model.settable_values.size(); ++i)
    if (const std::string& name = model.settable.labels[i]; rows_.find(name) != nullptr &&
                                                            !std::ranges::contains(own_headings, name) &&
                                                            !std::ranges::contains(model.observed, name))
      add_covariate(name, model.settable_values[i].is_state);
}

void Records::refuse(std::int64_t row, std::string_view cause) const {
  throw UserError(fmt::format("{}: {}", rows_.table().where(row), cause));
}

double Records::number(const TableColumn* column, std::int64_t row) const {
  return column == nullptr || std::isnan(column->numbers[row]) ? 0 : finite_cell(rows_.table(), *column, row);
}

std::int64_t Records::whole_number(const TableColumn* column, std::int64_t row, std::int64_t most) const {
  const double value = number(column, row);
  if (value < 0 || value > static_cast<double>(most) || value != std::floor(value))
    refuse(row,
           fmt::format("`{}` is {}, but must be a whole number from 0 to {}", column->name, value, most));
  return static_cast<std::int64_t>(value);
}

// DV serves the statement that DVID names, or else the one of its own name, or the only one.
void Records::find_data_columns() {
  const std::vector<std::string>& observed = model_->observed;
  for (const std::string& name : observed) data_.push_back(name == "DV" ? nullptr : rows_.find(name));
  if (value_ == nullptr || value_id_ != nullptr || observed.empty()) return;
  const std::size_t own = observed.size() == 1 ? 0 : std::ranges::find(observed, "DV") - observed.begin();
  if (own == observed.size())
    refuse(-1, "the model has several `observe` statements, so `DV` needs a column `DVID` that names one");
  if (data_[own] != nullptr) refuse(-1, fmt::format("both `DV` and `{}` hold its data", observed[own]));
  data_[own] = value_;
}

void Records::append_data(std::int64_t row, const ObservationWriter& writer,
                          std::vector<double>& cells) const {
  const bool is_missing = whole_number(missing_, row, 1) == 1;
  const bool has_id = value_id_ != nullptr && value_ != nullptr && !std::isnan(value_->numbers[row]);
  const int named = has_id ? observed_[label_of(*value_id_, row)] : -1;
  if (has_id && named < 0 && !is_missing && !data_.empty())
    refuse(row,
           fmt::format("`{}` is `{}`, which is no `observe` statement's name, nor its place from 1 to {}",
                       value_id_->name, value_id_->labels[label_of(*value_id_, row)], data_.size()));
  for (int k = 0; k < std::ssize(data_); ++k) {
    const TableColumn* column = k == named ? value_ : data_[k];
    cells.push_back(is_missing || column == nullptr ? NAN : writer.datum(rows_.table(), *column, row, k));
  }
}

Record Records::operator[](std::int64_t row) const {
  Record record{.time = finite_cell(rows_.table(), *time_, row),
                .amount = number(amount_, row),
                .steady_state = static_cast<int>(whole_number(steady_state_, row, 2))};
  const bool has_dose = record.amount != 0 || record.steady_state != 0;
  const bool has_event = event_ != nullptr && !std::isnan(event_->numbers[row]);
  const std::int64_t event = has_event ? whole_number(event_, row, 4) : has_dose ? 1 : 0;
  record.observes = event == 0;
  record.doses = event == 1 || event == 4;
  record.resets = event >= 3;
  if (record.doses)
    read_dose(row, record);
  else if (has_dose)
    refuse(row, fmt::format("a row with an amount or SS is a dose, so its EVID is 1 or 4, not {}", event));
  return record;
}

void Records::read_dose(std::int64_t row, Record& record) const {
  const std::vector<std::string>& states = model_->states.labels;
  record.state = compartment_ != nullptr ? states_[label_of(*compartment_, row)] : 0;
  if (record.state < 0)
    refuse(row, fmt::format("`{}` is `{}`, which is no state's name, nor its place from 1 to {}",
                            compartment_->name, compartment_->labels[label_of(*compartment_, row)],
                            states.size()));
  record.rate = number(rate_, row);
  record.duration = number(duration_, row);
  record.interval = number(interval_, row);
  record.additional = whole_number(additional_, row, most_doses);
  const bool is_constant = record.steady_state != 0 && record.amount == 0 && record.rate > 0;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) refuse(row, rule);
  };
  require(is_constant || (amount_ != nullptr && !std::isnan(amount_->numbers[row])), "this dose has no AMT");
  require(record.rate >= 0 || record.rate == -1 || record.rate == -2,
          "RATE is positive, 0 for a bolus, or -1 or -2 where the model has the rate or the duration");
  require(record.duration >= 0 && record.interval >= 0, "DUR and II must not be negative");
  require(record.rate == 0 || record.duration == 0, "a dose has a RATE or a DUR, but not both");
  require(record.rate == 0 || record.amount >= 0, "the AMT of an infusion must not be negative");
  require(record.interval > 0 || record.additional == 0, "ADDL needs the interval II");
  require(is_constant || record.interval > 0 || record.steady_state == 0,
          "SS needs the interval II, or for a constant infusion a RATE and an AMT of 0");
  require(!is_constant || record.interval == 0, "a constant infusion, with an AMT of 0, has no II");
  require(record.steady_state == 0 || is_constant || record.amount != 0 || record.rate == 0,
          "a constant infusion, with an AMT of 0, needs a positive RATE");
  if (record.rate >= 0) return;
  if (!std::ranges::contains(model_->infused, states[record.state]))
    refuse(row, fmt::format("a RATE of {} needs `dose {} {{ {} = … }}` in the model", record.rate,
                            states[record.state], record.rate == -1 ? "rate" : "duration"));
  record.rate = rate_by_rule;
}

void Records::survey_rows() {
  std::set<int> dosed;
  std::int64_t doses = 0;
  for (std::int64_t row = 0; row < rows_.table().rows; ++row) {
    const Record record = (*this)[row];
    if (record.doses) dosed.insert(record.state);
    doses += record.additional;
    if (doses > most_doses)
      refuse(row, fmt::format("ADDL adds up to more than the limit of {} doses", most_doses));
    const bool has_scaled_rate =
        record.rate > 0 && std::ranges::contains(model_->ruled, model_->states.labels[record.state]);
    if (record.steady_state != 0) needs_ = "steady_states";
    if (needs_.empty() && (record.resets || has_scaled_rate)) needs_ = "changes";
  }
  for (const int state : dosed) dosed_.push_back(model_->states.labels[state]);
  std::ranges::sort(dosed_);
}

void Records::add_covariate(const std::string& name, bool is_state) {
  const TableColumn& column = rows_[name];
  if (const std::string own = name_for_heading(column.name, own_headings);
      !own.empty() && rows_.find(own) == nullptr)
    refuse(-1, fmt::format("`{}` could be the records' own column or the model's `{}`; head it `{}` for the "
                           "first, or else rename the second",
                           column.name, name, own));
  Covariate& covariate = covariates_.emplace_back(name, &column);
  covariate.first_values.assign(std::max<std::size_t>(rows_.ids().size(), 1), NAN);
  for (std::int64_t row = 0; row < rows_.table().rows; ++row) {
    if (std::isnan(column.numbers[row])) continue;
    double& first = covariate.first_values[rows_.id_of(row)];
    if (std::isnan(first)) first = number(&column, row);
    if (first == number(&column, row)) continue;
    if (is_state)
      throw option_error(
          "{}: `{}` is the state's initial value, so it cannot change; --ignore skips a column",
          rows_.table().where(row), column.name);
    covariate.changes = true;
  }
  for (std::int64_t row = 0; row < rows_.table().rows; ++row)
    if (std::isnan(covariate.first_values[rows_.id_of(row)]))
      refuse(row, fmt::format("none of this subject's rows has a value for `{}`", column.name));
}

std::vector<std::string> Records::changing_covariates() const {
  std::vector<std::string> names;
  for (const Covariate& covariate : covariates_)
    if (covariate.changes) names.push_back(covariate.name);
  return names;
}

}  // namespace odec
