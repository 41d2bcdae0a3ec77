odec_library(cli USES odec_runtime odec_support PRIVATE CLI11::CLI11)
add_executable(oderun main.cpp)
target_link_libraries(oderun PRIVATE odec_cli)
# Only ../lib, so that nothing comes from the toolchain unnoticed.
set_target_properties(oderun PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
target_compile_definitions(odec_cli PRIVATE ODEC_VERSION="${PROJECT_VERSION}")
