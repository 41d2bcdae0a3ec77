// Shared libraries that are opened at run time. Failures throw std::runtime_error with the loader's message.
#pragma once

#include <memory>
#include <string_view>

namespace odec {

enum class LibrarySymbols { own, shared_with_later_libraries };

// By its file name, on the loader's path. It stays open.
void* open_system_library(const char* name, LibrarySymbols symbols = LibrarySymbols::own);

// From a copy of these bytes, so that no change of a file can reach code that is running. It closes with the
// last reference.
std::shared_ptr<void> load_library(std::string_view bytes);

// Null if the library lacks it.
void* find_symbol(void* library, std::string_view name);

}  // namespace odec
