#pragma once

#include <string>
#include <string_view>

namespace odec::codegen {

// Makes a shared library of an ELF object file. lld has global state; see `with_llvm_to_itself`.
std::string link_shared_library(std::string_view object);

}  // namespace odec::codegen
