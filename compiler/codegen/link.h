#pragma once

#include <string>
#include <string_view>

namespace odec::codegen {

// Makes a shared library of an ELF object file. lld has global state; see `with_exclusive_llvm`.
std::string link_shared_library(std::string_view object);

}  // namespace odec::codegen
