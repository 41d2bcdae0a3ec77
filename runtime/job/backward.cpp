#include "runtime/job/backward.h"

#include <algorithm>
#include <map>

#include "runtime/options/check.h"
#include "runtime/options/message.h"

namespace odec {
namespace {

using Rows = std::span<const double>;

// Replaces each distinct range of rows by what `append` makes of it.
HostTimeTable transformed(const HostTimeTable& table, std::size_t width,
                          const std::function<void(Rows, std::vector<double>&)>& append) {
  HostTimeTable result{.ranges = table.ranges};
  std::map<std::int32_t, std::array<std::int32_t, 2>> by_first_row;
  for (std::size_t i = 0; i < table.ranges.size(); i += 2) {
    const std::int32_t begin = table.ranges[i], end = table.ranges[i + 1];
    if (begin == end) continue;
    const auto [range, is_new] = by_first_row.try_emplace(begin);
    if (is_new) {
      range->second[0] = static_cast<std::int32_t>(result.rows.size() / width);
      append(Rows(table.rows).subspan(begin * width, (end - begin) * width), result.rows);
      range->second[1] = static_cast<std::int32_t>(result.rows.size() / width);
    }
    std::ranges::copy(range->second, &result.ranges[i]);
  }
  return result;
}

// Each cubic is expanded about the other end of its interval. A further row at either end has the value that
// holds outside the table.
HostTimeTable reversed_inputs(const HostTimeTable& table, std::size_t inputs) {
  const std::size_t width = 1 + 4 * inputs;
  return transformed(table, width, [&](Rows rows, std::vector<double>& out) {
    const auto add_constant = [&](Rows row) {
      out.push_back(-row[0]);
      for (std::size_t i = 1; i < width; i += 4) out.insert(out.end(), {row[i], 0, 0, 0});
    };
    add_constant(rows.last(width));
    for (std::size_t next = rows.size() - width; next > 0; next -= width) {
      const double h = rows[next] - rows[next - width];
      out.push_back(-rows[next]);
      for (std::size_t i = 1; i < width; i += 4) {
        const Rows c = rows.subspan(next - width + i, 4);
        out.insert(out.end(), {c[0] + h * (c[1] + h * (c[2] + h * c[3])),
                               -(c[1] + h * (2 * c[2] + 3 * h * c[3])), c[2] + 3 * h * c[3], -c[3]});
      }
    }
    add_constant(rows.first(width));
  });
}

HostTimeTable reversed_data(const HostTimeTable& table) {
  return transformed(table, 2, [](Rows rows, std::vector<double>& out) {
    for (std::size_t next = rows.size(); next > 0; next -= 2)
      out.insert(out.end(), {-rows[next - 2], rows[next - 1]});
  });
}

}  // namespace

std::optional<bool> is_known_backward(const Options& options, const abi::Manifest& model) {
  if (!options.duration) return model.is_backward || model.default_duration.value_or(0) < 0;
  const double* number = std::get_if<double>(&*options.duration);
  return number == nullptr ? std::nullopt : std::optional(*number < 0 || (*number == 0 && model.is_backward));
}

void check_order_of_saving(const Job& job) {
  if (const auto late = std::ranges::is_sorted_until(job.save_times); late != job.save_times.end())
    throw option_error("--save-at: the time {} comes after {}; give the times in the order of the run",
                       job.directed(*late), job.directed(late[-1]));
}

void reverse_time_tables(Job& job) {
  const Options& options = job.options;
  for (const auto& [flag, table] :
       {std::pair("doses", &options.doses), {"observe", &options.observe}, {"records", &options.records}})
    if (!table->empty())
      throw option_error("{} needs time to run forwards; give a positive --duration", flag_name(flag));
  for (std::size_t place = 0; place < job.time_tables.size(); ++place) {
    HostTimeTable& table = job.time_tables[place];
    if (place == abi::input_table) table = reversed_inputs(table, job.manifest().inputs.size());
    if (place >= abi::first_data_table) table = reversed_data(table);
  }
}

}  // namespace odec
