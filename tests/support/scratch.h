#pragma once

#include <filesystem>
#include <string_view>

namespace odec::test {

// A temporary folder that goes away with the object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // Returns the file's path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// One that is also the current folder meanwhile.
class WorkingFolder : public Scratch {
 public:
  WorkingFolder() { current_path(path()); }
  ~WorkingFolder() { current_path(home_); }
  WorkingFolder(const WorkingFolder&) = delete;
  WorkingFolder& operator=(const WorkingFolder&) = delete;

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
};

}  // namespace odec::test
