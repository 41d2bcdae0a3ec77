add_subdirectory(support)
add_subdirectory(syntax)
add_subdirectory(symbolic)
add_subdirectory(kernel)
add_subdirectory(numerics)
add_subdirectory(codegen)
add_subdirectory(model)
add_subdirectory(derive)
add_subdirectory(integrate)
add_subdirectory(import)
add_subdirectory(batch)

odec_library(compiler USES odec_integrate PRIVATE odec_codegen odec_import)

add_executable(odec main.cpp)
target_link_libraries(odec PRIVATE odec_compiler odec_import CLI11::CLI11)
# Relocating LLVM's tables would take half of the time that the compiler needs to start.
target_link_options(odec PRIVATE -no-pie)
target_compile_definitions(odec PRIVATE ODEC_VERSION="${PROJECT_VERSION}")
