#include "runtime/platform/library.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "runtime/platform/file.h"

namespace odec {
namespace {

void* open_library(const char* path, int flags) {
  void* handle = dlopen(path, flags);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return handle;
}

}  // namespace

void* open_system_library(const char* name, LibrarySymbols symbols) {
  return open_library(name, symbols == LibrarySymbols::own ? RTLD_NOW : RTLD_LAZY | RTLD_GLOBAL);
}

std::shared_ptr<void> load_library(std::string_view bytes) {
  const auto file = std::make_shared<OpenFile>(OpenFile::in_memory());
  file->write(0, bytes.data(), std::ssize(bytes));
  // The loader knows a library by its path, so the file must stay open for as long as the library is.
  return {open_library(file->path().c_str(), RTLD_NOW), [file](void* handle) { dlclose(handle); }};
}

void* find_symbol(void* library, std::string_view name) { return dlsym(library, std::string(name).c_str()); }

}  // namespace odec
