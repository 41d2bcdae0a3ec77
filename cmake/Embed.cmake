# odec_embed(TARGET FUNCTION BASE_DIR FILE...) adds to TARGET the definition of
#   std::span<const odec::EmbeddedFile> odec::FUNCTION();
# which lists the files, named relative to BASE_DIR.
function(odec_embed target function base)
  set(blobs "")
  set(entries "")
  set(index 0)
  foreach(file IN LISTS ARGN)
    set(symbol odec_${function}_${index})
    file(RELATIVE_PATH name ${base} ${file})
    string(APPEND blobs "asm(R\"(.pushsection .rodata\n.balign 16\n${symbol}: .incbin \"${file}\"\n"
           "${symbol}_end: .byte 0\n.popsection)\");\n"
           "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/generated/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "compiler/support/embedded.h"
@blobs@
namespace odec {
std::span<const EmbeddedFile> @function@() {
  static const EmbeddedFile files[] = {
@entries@  };
  return files;
}
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  target_sources(${target} PRIVATE ${source})
endfunction()
