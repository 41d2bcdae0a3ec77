#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace odec {

// An open file or folder. Failures throw std::system_error with the path.
class OpenFile {
 public:
  enum class Mode { read, write, write_anew };

  OpenFile(std::filesystem::path path, Mode mode);
  OpenFile(OpenFile&& other) noexcept;
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  // A file that exists only in memory. Its path is good within this process, for as long as it is open.
  static OpenFile in_memory();

  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }

  void write(std::int64_t offset, const void* data, std::int64_t bytes) const;
  // Claims the disk space now, where the file system can.
  void reserve(std::int64_t bytes) const;
  // Has the disk begin on what was written, so that `sync` finds less to wait for.
  void start_sync() const;
  // Returns once what was written is on the disk.
  void sync() const;
  // False if another holds the lock. It lasts while the file is open. Where the file system has no locks, as
  // on some networks, it is granted.
  bool try_lock() const;

 private:
  OpenFile(int descriptor, std::filesystem::path path);
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

// Removed, with its content, at the end of its life.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Sets the time of its last write to now, where that is allowed.
void touch(const std::filesystem::path& path);

// Readers see the old content or the new, also after a crash.
void replace_file(const std::filesystem::path& path, std::string_view content);

struct FileContent {
  std::shared_ptr<std::byte> data;  // writing to it leaves the file alone
  std::size_t size = 0;

  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
};

// Maps a file into memory, or reads a pipe. Throws UserError.
FileContent map_file(const std::filesystem::path& path);

}  // namespace odec
