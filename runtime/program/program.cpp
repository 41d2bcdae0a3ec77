#include "runtime/program/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/support/files.h"
#include "compiler/support/text.h"
#include "runtime/abi/matrices.h"
#include "runtime/platform/file.h"
#include "runtime/platform/instruction_sets.h"
#include "runtime/program/folder_check.h"
#include "runtime/program/hash.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t source_limit = 1 << 30;

abi::Manifest read_manifest(const fs::path& folder) {
  const fs::path file = folder / "manifest.json";
  if (!fs::exists(file))
    throw UserError(fmt::format("{} is no program folder: it has no manifest.json", folder.string()));
  return abi::parse_manifest(read_file(file, abi::program_file_limit), file.string());
}

Program read_program(const fs::path& folder, const CodeTarget& target) {
  Program program{.manifest = read_manifest(folder), .for_gpu = target.gpu};
  check_target(program.manifest, target, folder);
  program.code = read_file(folder / (target.gpu ? program.manifest.gpu->file : program.manifest.cpu->file),
                           abi::program_file_limit);
  if (program.manifest.matrix_bytes == 0) return program;
  program.matrices = read_file(folder / abi::matrix_file, abi::program_file_limit);
  if (std::ssize(program.matrices) != program.manifest.matrix_bytes)
    throw UserError(
        fmt::format("{} is damaged; compile the model again", (folder / abi::matrix_file).string()));
  return program;
}

std::vector<std::string> compiler_flags(const ProgramRequest& request, const abi::Manifest& description) {
  const ProgramRequest::Essentials& wanted = request.essentials;
  std::vector<std::string> flags{"--no-fallback"};
  const auto add = [&](std::string_view flag, std::string_view value) {
    if (!value.empty()) flags.push_back(fmt::format("--{}={}", flag, value));
  };
  add("target", wanted.target.gpu ? "gpu" : "cpu");
  add(wanted.target.gpu ? "arch" : "isa", wanted.target.architecture);
  if (wanted.max_registers) add("max-registers", std::to_string(*wanted.max_registers));
  if (wanted.has_long_tape) flags.emplace_back("--long-tape");
  if (wanted.has_plain_layout) flags.emplace_back("--plain-layout");
  if (wanted.is_continuable) flags.emplace_back("--continuable");
  add("method", wanted.method);
  add("controller", wanted.controller);
  add("precision", wanted.precision);
  add("start", wanted.start);
  add("warmup", wanted.warmup);
  add("duration", wanted.duration);
  add("save-every", wanted.save_every);
  add("summary-every", wanted.summary_every);
  add("sample-every", wanted.sample_every);
  if (wanted.is_backward) flags.emplace_back("--backward");
  for (const std::string& name : wanted.scaled) add("scale", '`' + name + '`');
  for (const std::string& value : wanted.warmup_set) add("warmup-set", value);
  add("gradient", wanted.gradient);
  add("gradient-mode", wanted.gradient_mode);
  for (const std::string& names : wanted.save) add("save", names);
  for (const std::string& spec : wanted.summary) add("summary", spec);
  for (const std::string& names : wanted.sensitivity) add("sensitivity", names);
  add("observations", wanted.observations);
  add("records", wanted.records);
  for (const std::string& name : wanted.covariates) add("covariates", '`' + name + '`');
  for (const std::string& name : wanted.per_row) add("per-row", '`' + name + '`');
  for (const std::string& name : request.dosed) add("dosed", '`' + name + '`');
  for (const int index : request.vary) add("vary", '`' + description.settable.labels[index] + '`');
  if (request.vary.empty()) flags.insert(flags.end(), {"--vary", ""});
  std::vector<std::string_view> unused;
  for (std::size_t i = 0; i < std::size(abi::feature_names); ++i)
    if (!std::ranges::binary_search(request.features, static_cast<abi::Feature>(i)))
      unused.push_back(abi::feature_names[i]);
  add("without", fmt::to_string(fmt::join(unused, ",")));
  const auto magnitude = [](double value) { return fmt::format("1e{}", std::lround(std::log10(value))); };
  add("expect-rtol", magnitude(request.rtol));
  if (request.duration > 0) add("expect-duration", magnitude(request.duration));
  return flags;
}

// The present state of the files that the model uses. Those that are built into the compiler do not exist.
std::string stamp_of_used_files(const abi::Manifest& manifest) {
  std::string stamps;
  for (std::size_t i = 1; i < manifest.sources.size(); ++i) {
    const fs::path path = manifest.sources[i].path;
    stamps += fs::is_regular_file(path) ? hash(read_file(path, source_limit)) : "absent";
  }
  return hash(stamps);
}

// A cache entry is that stamp, the manifest, a zero byte, the code and the matrices.
std::string pack(const Program& program) {
  return stamp_of_used_files(program.manifest) + abi::to_json(program.manifest) + '\0' + program.code +
         program.matrices;
}

std::optional<Program> unpack_if_fresh(std::string_view entry) {
  const std::size_t end = entry.find('\0');
  Program program{abi::parse_manifest(entry.substr(hash_length, end - hash_length), "a cache entry"),
                  std::string(entry.substr(end + 1))};
  program.for_gpu = program.manifest.gpu.has_value();
  if (!program.code.empty()) {
    program.matrices = program.code.substr(program.code.size() - program.manifest.matrix_bytes);
    program.code.resize(program.code.size() - program.matrices.size());
  }
  if (!entry.starts_with(stamp_of_used_files(program.manifest))) return std::nullopt;
  return program;
}

}  // namespace

bool CodeTarget::runs(std::string_view compiled) const {
  const auto level = [](std::string_view name) -> double {
    if (name.starts_with("sm_")) return parse_number(name.substr(3)).value_or(0);
    const platform::InstructionSet* set = platform::find_instruction_set(name);
    const bool is_kin = set != nullptr && set->architecture == platform::host_instruction_set().architecture;
    return is_kin ? set->vector_bits : INFINITY;
  };
  return level(compiled) <= level(architecture);
}

bool ProgramRequest::covers(const ProgramRequest& other) const {
  return essentials == other.essentials && std::ranges::includes(vary, other.vary) &&
         std::ranges::includes(dosed, other.dosed) && std::ranges::includes(features, other.features);
}

void ProgramRequest::widen(const ProgramRequest& other) {
  const auto unite = []<class List>(List& list, const List& more) {
    List both;
    std::ranges::set_union(list, more, std::back_inserter(both));
    list = std::move(both);
  };
  unite(vary, other.vary);
  unite(dosed, other.dosed);
  unite(features, other.features);
}

ProgramSource::ProgramSource(const Options& options)
    : path_(options.model),
      is_folder_(!options.source && fs::is_directory(path_)),
      accepts_unit_mismatch_(options.accept_unit_mismatch),
      compiler_(options),
      cache_(options.cache) {
  if (is_folder_) {
    description_ = read_manifest(path_);
    return;
  }
  if (path_.empty() && !options.source) throw UserError("no model is given");
  text_ = options.source ? *options.source : read_file(path_, source_limit);
  // Text that comes from no file lies in the current folder.
  if (options.source || !fs::is_regular_file(path_))
    path_ = path_.has_extension() ? path_.filename() : "model.ode";
  description_ = compile({"--describe"}, nullptr).manifest;
}

void ProgramSource::choose(const ModelVariant& variant) {
  if (is_folder_) check_variant(description_, variant, path_);
  const ModelVariant before = std::exchange(variant_, variant);
  try {
    if (!is_folder_) description_ = compile({"--describe"}, nullptr).manifest;
  } catch (...) {
    variant_ = before;
    throw;
  }
}

Program ProgramSource::get(const ProgramRequest& request) const {
  if (!is_folder_) return compile_pass(request, "");
  Program program = read_program(path_, request.essentials.target);
  check_request(program.manifest, request, path_);
  return program;
}

Program ProgramSource::get_later(const ProgramRequest& request, const abi::Pass& pass) const {
  if (is_folder_) return read_program(path_ / pass.program, request.essentials.target);
  return compile_pass(request, pass.program);
}

// A job that has once turned out too long to interpret finds its machine code at once.
Program ProgramSource::compile_pass(const ProgramRequest& request, const std::string& name) const {
  const auto flags_for = [&](abi::JobSize size) {
    std::vector<std::string> flags = compiler_flags(request, description_);
    flags.push_back(fmt::format("--expect-runs={}", abi::job_size_names[static_cast<int>(size)]));
    if (!name.empty()) flags.push_back("--pass=" + name);
    return flags;
  };
  if (request.size == abi::JobSize::single && !request.is_resumable)
    if (auto compiled = find_in_cache(flags_for(abi::JobSize::few))) return *std::move(compiled);
  return compile(flags_for(request.size), &request.essentials.target);
}

std::vector<std::string> ProgramSource::with_variant(std::vector<std::string> flags) const {
  if (accepts_unit_mismatch_) flags.emplace_back("--accept-unit-mismatch");
  for (const auto& [name, value] : variant_.constants)
    flags.push_back(fmt::format("--set=`{}`={}", name, value));
  for (const std::string& name : variant_.by_element) flags.push_back(fmt::format("--elements=`{}`", name));
  return flags;
}

std::string ProgramSource::cache_key(const std::vector<std::string>& flags) const {
  return fmt::format("{}\n{}\n{}\n{}", compiler_.identity(), path_.string(), with_variant(flags), text_);
}

std::optional<Program> ProgramSource::find_in_cache(const std::vector<std::string>& flags) const {
  const std::optional<std::string> entry = cache_.find(cache_key(flags));
  return entry ? unpack_if_fresh(*entry) : std::nullopt;
}

Program ProgramSource::compile(const std::vector<std::string>& flags, const CodeTarget* target) const {
  if (auto program = find_in_cache(flags)) return *std::move(program);
  const std::string key = cache_key(flags);
  Program program = run_compiler(with_variant(flags), target);
  cache_.store(key, pack(program));
  return program;
}

Program ProgramSource::run_compiler(std::vector<std::string> flags, const CodeTarget* target) const {
  flags.insert(flags.end(), {"--stdin", path_.string().starts_with('-') ? "." / path_ : path_});
  if (target == nullptr) return {abi::parse_manifest(compiler_.run(flags, text_), "odec's output")};
  const TemporaryFolder out;
  flags.insert(flags.end(), {"-o", out.path()});
  compiler_.run(flags, text_);
  return read_program(out.path(), *target);
}

}  // namespace odec
