#include "runtime/platform/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "compiler/support/errors.h"
#include "compiler/support/files.h"

namespace odec {
namespace {

int open_flags(OpenFile::Mode mode) {
  using enum OpenFile::Mode;
  return mode == read ? O_RDONLY : mode == write ? O_WRONLY : O_WRONLY | O_CREAT | O_TRUNC;
}

}  // namespace

OpenFile::OpenFile(std::filesystem::path path, Mode mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), open_flags(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open");
}

OpenFile::OpenFile(int descriptor, std::filesystem::path path)
    : path_(std::move(path)), descriptor_(descriptor) {
  if (descriptor_ < 0) fail("create");
}

OpenFile::OpenFile(OpenFile&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

OpenFile OpenFile::in_memory() {
  const int descriptor = memfd_create("odec", MFD_CLOEXEC);
  return {descriptor, fmt::format("/proc/self/fd/{}", descriptor)};
}

void OpenFile::write(std::int64_t offset, const void* data, std::int64_t bytes) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t written =
        pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done);
    if (written < 0 && errno != EINTR) fail("write");
    done += std::max<ssize_t>(written, 0);
  }
}

void OpenFile::reserve(std::int64_t bytes) const {
  if (fallocate(descriptor_, 0, 0, bytes) != 0 && (errno != EOPNOTSUPP || ftruncate(descriptor_, bytes) != 0))
    fail("make room for");
}

void OpenFile::start_sync() const { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void OpenFile::sync() const {
  if (fdatasync(descriptor_) != 0) fail("write");
}

bool OpenFile::try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void OpenFile::fail(std::string_view action) const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          fmt::format("cannot {} {}", action, path_.string()));
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "odec-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void touch(const std::filesystem::path& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const OpenFile draft(path.string() + ".draft", OpenFile::Mode::write_anew);
  draft.write(0, content.data(), std::ssize(content));
  draft.sync();
  std::filesystem::rename(draft.path(), path);
}

FileContent map_file(const std::filesystem::path& path) {
  if (std::error_code no_size; std::filesystem::file_size(path, no_size) == 0 || no_size) {
    constexpr std::uint64_t pipe_limit = 1 << 30;
    const auto text = std::make_shared<std::string>(read_file(path, pipe_limit));
    return {{text, reinterpret_cast<std::byte*>(text->data())}, text->size()};
  }
  try {
    const OpenFile file(path, OpenFile::Mode::read);
    // Of the file that was opened, since the path may have been given to another meanwhile.
    const auto size = static_cast<std::size_t>(lseek(file.descriptor(), 0, SEEK_END));
    void* data =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.descriptor(), 0);
    if (data == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), "cannot map " + path.string());
    return {{static_cast<std::byte*>(data), [size](std::byte* mapped) { munmap(mapped, size); }}, size};
  } catch (const std::system_error& error) {
    throw UserError(error.what());
  }
}

}  // namespace odec
