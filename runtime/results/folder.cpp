#include "runtime/results/folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/support/text.h"
#include "runtime/options/message.h"
#include "runtime/results/arrays.h"
#include "runtime/tables/npy.h"

namespace odec {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view resume_key_file = "terms.json";
constexpr std::string_view part_extension = ".part";
constexpr std::string_view predictions_name = "predictions";

// result.json comes first.
std::vector<std::string> result_files() {
  std::vector<std::string> names{std::string(record_file)};
  for (const RunArrayInfo& info : run_arrays) names.push_back(array_file(info.name));
  for (const BatchArrayInfo& info : batch_arrays) names.push_back(array_file(info.name));
  return names;
}

std::vector<fs::path> files_in(const fs::path& folder) { return {fs::directory_iterator(folder), {}}; }

bool is_part(const fs::path& file) { return file.extension() == part_extension; }

bool is_ours(const fs::path& file) {
  const std::vector<std::string> names = result_files();
  return is_part(file) || file.extension() == ".draft" || file.filename() == resume_key_file ||
         std::ranges::contains(names, file.filename().string());
}

void check_same(const Fingerprint& now, const fs::path& file, const fs::path& folder) {
  Fingerprint before = read_resume_key(file).fingerprint;
  for (const auto& [what, value] : now)
    if (before[what] != value)
      throw option_error(
          "cannot resume {}: {} is not the same as when it was started; repeat the original "
          "command, or use --force to start again",
          folder.string(), what.starts_with("--") ? flag_name(what.substr(2)) : message("{}", what));
}

}  // namespace

ResultFolder::ResultFolder(const Options& options)
    : options_(options), path_(options.output), work_(path_ / unfinished_folder) {}

void ResultFolder::lock() {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw UserError(fmt::format("cannot make the folder {}: {}", path_.string(), error.message()));
  // Without locks, the state on disk still refuses a second writer that lacks --resume.
  if (!lock_.emplace(path_, OpenFile::Mode::read).try_lock())
    throw UserError(fmt::format("another process is writing to {}", path_.string()));
}

ResultFolder::Contents ResultFolder::claim(const Fingerprint& fingerprint) {
  lock();
  if (fs::exists(work_) && (!fs::is_directory(work_) || !std::ranges::all_of(files_in(work_), is_ours)))
    throw UserError(
        fmt::format("{} is in the way, and is not odec's; choose another folder", work_.string()));
  if (fs::exists(work_ / record_file)) publish();
  if (options_.force) return Contents::fresh;

  const bool unfinished = fs::exists(work_ / resume_key_file), finished = fs::exists(path_ / record_file);
  if (options_.resume && (unfinished || finished)) {
    check_same(fingerprint, unfinished ? work_ / resume_key_file : path_ / record_file, path_);
    if (!unfinished) return Contents::finished;
    // Before the first part is saved, even the arrays may be missing.
    return std::ranges::any_of(files_in(work_), is_part) ? Contents::unfinished : Contents::fresh;
  }
  if (unfinished)
    throw option_error("{} holds an unfinished result; add --resume to finish it, or --force to start again",
                       path_.string());
  for (const std::string& name : result_files())
    if (fs::exists(path_ / name))
      throw option_error("{} already holds {}; add --force to replace it, or choose another folder",
                         path_.string(), finished ? "a result" : name);
  return Contents::fresh;
}

ResultFolder::ArrayFile ResultFolder::open_array(std::string_view name, const Array& array,
                                                 bool is_new) const {
  const std::string header = npy_header(array.type, array.shape);
  const std::int64_t bytes = std::ssize(header) + array.rows() * array.columns() * size_of(array.type);
  const fs::path path = work_ / array_file(name);
  if (std::error_code absent; !is_new && std::cmp_not_equal(fs::file_size(path, absent), bytes))
    throw option_error("{} is missing or cut short; use --force to start again", path.string());
  OpenFile file(path, is_new ? OpenFile::Mode::write_anew : OpenFile::Mode::write);
  if (is_new) {
    file.reserve(bytes);
    file.write(0, header.data(), std::ssize(header));
  }
  return {std::move(file), std::ssize(header), array.columns()};
}

void ResultFolder::create(const ResumeKey& key, const RunArrays& streamed, const Array& predictions) {
  fs::remove(work_ / resume_key_file);
  fs::remove_all(work_);
  fs::create_directory(work_);
  replace_file(work_ / resume_key_file, to_json(key));
  for (const RunArrayInfo& info : run_arrays)
    if ((streamed.*info.array).present()) open_array(info.name, streamed.*info.array, true);
  if (predictions.present()) open_array(predictions_name, predictions, true);
}

bool ResultFolder::has_work() const { return fs::exists(work_ / resume_key_file); }

ResumeKey ResultFolder::join(const RunArrays& streamed, const Array& predictions) {
  for (const RunArrayInfo& info : run_arrays)
    if ((streamed.*info.array).present())
      files_.emplace(info.name, open_array(info.name, streamed.*info.array, false));
  if (predictions.present())
    files_.emplace(predictions_name, open_array(predictions_name, predictions, false));
  double first_free = 0;
  for (const fs::path& file : files_in(work_))
    if (is_part(file)) first_free = std::max(first_free, parse_number(file.stem().string()).value_or(0) + 1);
  part_ = work_ / fmt::format("{}{}", first_free + options_.team.rank, part_extension);
  return read_resume_key(work_ / resume_key_file);
}

std::vector<std::string> ResultFolder::parts() const {
  std::vector<std::string> contents;
  for (const fs::path& file : files_in(work_))
    if (is_part(file)) contents.emplace_back(map_file(file).text());
  return contents;
}

void ResultFolder::save_part(std::string_view content) const {
  for (const auto& [name, array] : files_) array.file.sync();
  replace_file(part_, content);
}

void ResultFolder::ArrayFile::write(const Array& block, std::int64_t first_row,
                                    std::int64_t first_column) const {
  const std::int64_t element = size_of(block.type);
  const bool in_one_piece = block.stride == columns && block.columns() == columns;
  const std::int64_t rows_at_once = in_one_piece ? block.rows() : 1;
  for (std::int64_t row = 0; row < block.rows(); row += rows_at_once)
    file.write(header_bytes + ((first_row + row) * columns + first_column) * element, block.address(row, 0),
               rows_at_once * block.columns() * element);
  file.start_sync();
}

void ResultFolder::write(const RunArrays& chunk, std::int64_t first_run, std::int64_t first_row) const {
  for (const RunArrayInfo& info : run_arrays) {
    const Array& array = chunk.*info.array;
    const auto found = files_.find(info.name);
    if (found != files_.end() && (first_row == 0 || &array == &chunk.series))
      found->second.write(array, first_row == 0 ? 0 : first_row * array.shape[1], first_run);
  }
}

void ResultFolder::write_predictions(const Array& part, std::int64_t first_column) const {
  files_.at(predictions_name).write(part, 0, first_column);
}

void ResultFolder::finish(const Result& result, std::string_view record) {
  const auto write_whole = [&](std::string_view name, const Array& array) {
    if (array.data) files_.emplace(name, open_array(name, array, true)).first->second.write(array, 0, 0);
  };
  for (const RunArrayInfo& info : run_arrays) write_whole(info.name, result.*info.array);
  for (const BatchArrayInfo& info : batch_arrays) write_whole(info.name, result.*info.array);
  for (const auto& [name, array] : files_) array.file.sync();
  files_.clear();

  replace_file(work_ / record_file, record);
  publish();
}

// May be interrupted and repeated.
void ResultFolder::publish() const {
  std::vector<std::string> kept = listed_arrays(work_ / record_file);
  std::ranges::transform(kept, kept.begin(), array_file);
  for (const std::string& name : result_files())
    if (!std::ranges::contains(kept, name)) fs::remove(path_ / name);
  for (const fs::path& file : files_in(work_)) {
    if (file.extension() == ".npy")
      fs::rename(file, path_ / file.filename());
    else if (file.filename() != record_file)
      fs::remove(file);
  }
  fs::rename(work_ / record_file, path_ / record_file);
  std::error_code still_open_elsewhere;
  fs::remove(work_, still_open_elsewhere);
}

double free_space(const fs::path& path) {
  fs::path existing = fs::absolute(path);
  while (!fs::exists(existing)) existing = existing.parent_path();
  return static_cast<double>(fs::space(existing).available);
}

}  // namespace odec
