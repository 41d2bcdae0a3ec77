// Writes a result folder so that an interruption at any moment loses nothing.
//
// The work goes on in DIR/unfinished: the resume key, the arrays, and one part for each process that has
// worked on them, which says what that process has finished. A part is saved only once the values that it
// covers are on the disk. At the end result.json is written there, which commits the new result; an earlier
// one in DIR stays whole until then. Its result.json is then removed, and the files move up into DIR, with
// result.json last.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "odec/result.h"
#include "runtime/platform/file.h"
#include "runtime/results/record.h"

namespace odec {

inline constexpr std::string_view record_file = "result.json";
inline constexpr std::string_view unfinished_folder = "unfinished";
inline std::string array_file(std::string_view name) { return std::string(name) + ".npy"; }

class ResultFolder {
 public:
  enum class Contents { fresh, unfinished, finished };

  explicit ResultFolder(const Options& options);

  // In a team, only the first process calls these two. `claim` locks the folder, and throws UserError if what
  // is in it may be neither replaced nor resumed. `streamed` has the shapes of the arrays that `write` fills.
  Contents claim(const Fingerprint& fingerprint);
  void create(const ResumeKey& key, const RunArrays& streamed, const Array& predictions);

  // Whether there is unfinished work, which `join` opens.
  bool has_work() const;
  ResumeKey join(const RunArrays& streamed, const Array& predictions);

  // What each process has saved.
  std::vector<std::string> parts() const;
  void save_part(std::string_view content) const;

  // The chunk's series starts at `first_row`, and if that is not 0 only the series is written. Several
  // threads may write at once.
  void write(const RunArrays& chunk, std::int64_t first_run, std::int64_t first_row) const;
  void write_predictions(const Array& part, std::int64_t first_column) const;

  // Writes the arrays that have memory, and makes the result visible.
  void finish(const Result& result, std::string_view record);

 private:
  struct ArrayFile {
    OpenFile file;
    std::int64_t header_bytes;
    std::int64_t columns;

    void write(const Array& block, std::int64_t first_row, std::int64_t first_column) const;
  };

  ArrayFile open_array(std::string_view name, const Array& array, bool is_new) const;
  void lock();
  void publish() const;

  const Options& options_;
  std::filesystem::path path_, work_, part_;
  std::optional<OpenFile> lock_;
  std::map<std::string_view, ArrayFile> files_;
};

// Free bytes on the disk that holds, or would hold, this path.
double free_space(const std::filesystem::path& path);

}  // namespace odec
