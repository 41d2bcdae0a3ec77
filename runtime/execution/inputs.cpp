#include "runtime/execution/inputs.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/job/sequences.h"

namespace odec {
namespace {

abi::AxisArguments on_axis(const abi::ExpandArguments& runs, std::int64_t period, std::int64_t count) {
  return {runs, 1 / static_cast<double>(period), static_cast<double>(count), 1 / static_cast<double>(count)};
}

abi::SampleArguments distribution(const Sample& sample, const abi::ExpandArguments& runs) {
  using enum Sample::Kind;
  abi::SampleArguments arguments{runs};
  const bool bounded = sample.kind == uniform || sample.kind == loguniform;
  arguments.is_normal = !bounded;
  arguments.is_exponentiated = sample.kind == loguniform || sample.kind == lognormal;
  arguments.offset = sample.kind == loguniform ? std::log(sample.a) : sample.a;
  arguments.scale = sample.kind == loguniform ? std::log(sample.b) - arguments.offset
                    : bounded                 ? sample.b - sample.a
                                              : sample.b;
  arguments.low = bounded ? sample.a : -INFINITY;
  arguments.high = bounded ? sample.b : INFINITY;
  return arguments;
}

}  // namespace

template <class T>
DeviceInputs::Place DeviceInputs::add(std::span<const T> values) {
  const std::int64_t offset = std::ssize(image_);
  image_.append_range(std::as_bytes(values));
  return {.offset = offset};
}

template <class T>
DeviceInputs::Place DeviceInputs::lend(std::span<const T> values) {
  constexpr std::size_t worth_its_own_copy = 1 << 16;
  return values.size_bytes() < worth_its_own_copy ? add(values)
                                                  : Place{context_.share(std::as_bytes(values))};
}

DeviceInputs::DeviceInputs(const Job& job, DeviceContext& context, Stream& stream, const Array& varied,
                           abi::SolveArguments& arguments)
    : job_(job), context_(context), stream_(stream), varied_(varied) {
  std::vector<abi::RunInput> columns(job.manifest().settable.size());
  add<abi::RunInput>(columns);
  const Place fixed{.offset = std::ssize(image_)};
  for (const auto& [index, value] : job.batch.fixed) add<double>({&value, 1});
  const Place state_atol = add<double>(job.state_atol), save_times = lend<double>(job.save_times);
  if (const std::string& matrices = job.matrices.empty() ? job.program.matrices : job.matrices;
      !matrices.empty())
    arguments.matrices = context.share(std::as_bytes(std::span(matrices)));
  for (const Varied& each : job.batch.varied) tables_.push_back(add_tables(each));
  time_tables_ = add<abi::TimeTable>(std::vector<abi::TimeTable>(job.time_tables.size()));
  for (const HostTimeTable& time_table : job.time_tables)
    time_table_parts_.push_back({lend<double>(time_table.rows), lend<std::int32_t>(time_table.ranges)});

  block_ = context.device().allocate(std::ssize(image_));
  for (std::size_t i = 0; i < job.batch.fixed.size(); ++i)
    columns[job.slot_of(job.names.name_of(job.batch.fixed[i].first))] = {address(fixed) + i * sizeof(double),
                                                                         0};
  for (std::int64_t i = 0; i < std::ssize(job.batch.varied); ++i) {
    const Varied& each = job.batch.varied[i];
    const abi::RunInput per_run{address_of(varied.address(i, 0)), 1};
    if (each.targets.empty()) columns[job.slot_of(each.slot_name())] = per_run;
    for (const int target : each.targets) columns[job.slot_of(job.names.name_of(target))] = per_run;
  }
  if (const abi::Columns& states = job.manifest().states; job.carried) {
    carried_ = context.device().allocate(varied.columns() * states.size() * sizeof(double));
    for (std::int64_t i = 0; i < states.size(); ++i)
      columns[job.slot_of(states.labels[i])] = {address_of(carried_.get()) + i * sizeof(double),
                                                states.size()};
  }
  std::ranges::copy(std::as_bytes(std::span(columns)), image_.begin());
  stream.copy({block_.get(), image_.data(), std::ssize(image_)});
  arguments.columns = address({});
  arguments.time_tables = address(time_tables_);
  arguments.state_atol = address(state_atol);
  arguments.save_times = job.save_times.empty() ? 0 : address(save_times);
}

// A column on the host with a value for every run goes up chunk by chunk.
bool DeviceInputs::is_copied(const Varied& varied) const {
  const auto* column = std::get_if<Column>(&varied.source);
  return column != nullptr && !column->gpu && column->size == job_.batch.runs && job_.batch.step == 1;
}

DeviceInputs::Tables DeviceInputs::add_tables(const Varied& varied) {
  if (const auto* draw = std::get_if<Draw>(&varied.source)) {
    std::vector<std::int64_t> directions;
    for (int i = draw->weights.empty() ? draw->dimension : 0; job_.options.sobol && i <= draw->dimension; ++i)
      directions.append_range(sobol_directions(i));
    return {add<std::int64_t>(directions), add<double>(draw->weights)};
  }
  if (const auto* column = std::get_if<Column>(&varied.source))
    return {column->gpu || is_copied(varied)
                ? Place()
                : lend(std::span(static_cast<const double*>(column->data), column->size))};
  const Sequence& sequence = *std::get<const Sequence*>(varied.source);
  if (sequence.kind != Sequence::Kind::geomspace) return {lend<double>(sequence.values)};
  const GeomspaceFactors factors = geomspace_factors(sequence);
  return {add<double>(factors.coarse), add<double>(factors.fine), factors.shift};
}

void DeviceInputs::expand(const Varied& varied, const Tables& tables, const abi::ExpandArguments& runs) {
  const auto launch = [&](std::string_view kernel, const auto& arguments) {
    stream_.launch(context_.batch_kernel(kernel), arguments);
  };
  if (const auto* draw = std::get_if<Draw>(&varied.source)) {
    abi::SampleArguments arguments = distribution(*draw->sample, runs);
    arguments.seed = static_cast<std::int64_t>(job_.options.seed);
    arguments.dimension = draw->dimension;
    arguments.directions = job_.options.sobol ? address(tables.first) : 0;
    arguments.weights = draw->weights.empty() ? 0 : address(tables.second);
    arguments.index_bits = std::bit_width<std::uint64_t>(job_.batch.runs * job_.batch.step);
    return launch("odec_sample", arguments);
  }
  if (const auto* column = std::get_if<Column>(&varied.source))
    return launch("odec_lookup",
                  abi::LookupArguments{on_axis(runs, varied.period, column->size),
                                       column->gpu ? address_of(column->data) : address(tables.first),
                                       column->stride, column->is_float});
  const Sequence& sequence = *std::get<const Sequence*>(varied.source);
  const abi::AxisArguments axis = on_axis(runs, varied.period, sequence.size());
  if (sequence.kind == Sequence::Kind::list || sequence.count == 1)
    launch("odec_lookup", abi::LookupArguments{axis, address(tables.first), 1, 0});
  else if (sequence.kind == Sequence::Kind::linspace)
    launch("odec_linspace",
           abi::LinspaceArguments{axis, sequence.values[0], linspace_spacing(sequence), sequence.values[1]});
  else
    launch("odec_geomspace",
           abi::GeomspaceArguments{axis, address(tables.first), address(tables.second), tables.shift});
}

void DeviceInputs::point_time_tables_at(const Chunk& chunk) {
  auto* time_tables = reinterpret_cast<abi::TimeTable*>(image_.data() + time_tables_.offset);
  for (std::size_t i = 0; i < job_.time_tables.size(); ++i) {
    const std::int64_t stride = job_.time_tables[i].ranges.size() > 2 ? job_.batch.step : 0;
    time_tables[i] = {
        address(time_table_parts_[i].first),
        address(time_table_parts_[i].second) + stride * chunk.first_run * 2 * sizeof(std::int32_t),
        stride * chunk.step};
  }
  stream_.copy({block_.get() + time_tables_.offset, time_tables,
                static_cast<std::int64_t>(job_.time_tables.size() * sizeof(abi::TimeTable))});
}

void DeviceInputs::fill(const Chunk& chunk) {
  point_time_tables_at(chunk);
  const std::vector<Varied>& all = job_.batch.varied;
  constexpr std::int64_t size = sizeof(double);
  // The copies come first, so that no kernel waits between two others.
  if (const std::int64_t states = job_.manifest().states.size(); carried_)
    stream_.copy({carried_.get(), &(*job_.carried)[chunk.first_run * job_.batch.step * states], states * size,
                  chunk.runs, states * size, chunk.step * job_.batch.step * states * size});
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    if (!is_copied(all[i])) continue;
    const double* values = static_cast<const double*>(std::get<Column>(all[i].source).data) + chunk.first_run;
    std::byte* out = varied_.address(i, 0);
    stream_.copy(chunk.step == 1 ? Copy{out, values, chunk.runs * size}
                                 : Copy{out, values, size, chunk.runs, size, chunk.step * size});
  }
  for (std::int64_t i = 0; i < std::ssize(all); ++i)
    if (!is_copied(all[i]))
      expand(all[i], tables_[i],
             {{.runs = chunk.runs},
              address_of(varied_.address(i, 0)),
              chunk.first_run * job_.batch.step,
              chunk.step * job_.batch.step});
}

}  // namespace odec
