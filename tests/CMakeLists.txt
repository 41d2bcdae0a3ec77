find_package(GTest REQUIRED)
include(GoogleTest)

# An exception that reaches a shared GoogleTest needs the same unwinder on both sides.
get_directory_property(link_options LINK_OPTIONS)
list(FILTER link_options EXCLUDE REGEX "^-static-lib")
set_directory_properties(PROPERTIES LINK_OPTIONS "${link_options}")

# Tests are not optimised: they spend their time in the libraries and in generated code.
add_library(odec_test_support STATIC support/golden.cpp support/scratch.cpp)
set_source_files_properties(support/golden.cpp PROPERTIES COMPILE_DEFINITIONS ODEC_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(odec_test_support PUBLIC -O0)
target_link_libraries(odec_test_support PUBLIC odec_support GTest::gmock_main)

# odec_test(FOLDER target...) makes one executable of the tests in a folder.
function(odec_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${folder}_test ${sources})
  odec_unite_folders(${folder}_test)
  set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${folder}_test PRIVATE odec_test_support ${ARGN})
  gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

# For tests that solve models through the runtime library; see support/solving.h.
add_library(odec_test_solving STATIC support/solving.cpp)
target_compile_definitions(odec_test_solving PUBLIC ODEC_BUILD_DIR="${PROJECT_BINARY_DIR}" ODEC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(odec_test_solving PUBLIC odec_test_support odec_runtime PRIVATE odec_cli odec_device)
add_dependencies(odec_test_solving odec)

# Runs AArch64 kernels on an x86-64 machine.
find_program(LLVM_MC llvm-mc)
find_program(LLD ld.lld)
add_library(odec_test_arm STATIC support/arm_emulator.cpp)
target_compile_definitions(odec_test_arm PRIVATE ODEC_LLVM_MC="${LLVM_MC}" ODEC_LLD="${LLD}"
                           ODEC_SLEEF="${SLEEF_LIBRARY}")
target_link_libraries(odec_test_arm PUBLIC odec_platform PRIVATE odec_test_support)

# Evaluates models as they are written, and compares the compiler's kernels with that.
find_library(MPFR mpfr REQUIRED)
add_library(odec_oracle STATIC oracle/audit.cpp oracle/compiled_model.cpp oracle/enclosure.cpp oracle/functions.cpp
            oracle/written_model.cpp)
target_link_libraries(odec_oracle PUBLIC odec_import odec_device odec_test_arm ${MPFR} PRIVATE odec_derive odec_numerics odec_codegen)
add_executable(odec_audit oracle/main.cpp)
target_compile_options(odec_audit PRIVATE -O0)
target_compile_definitions(odec_audit PRIVATE ODEC_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(odec_audit PRIVATE odec_oracle odec_runtime CLI11::CLI11)
add_dependencies(odec_audit odec)
add_test(NAME audit COMMAND odec_audit ${PROJECT_SOURCE_DIR}/examples/bursting.ode ${CMAKE_CURRENT_SOURCE_DIR}/docs/cell.cellml)
set_tests_properties(audit PROPERTIES ENVIRONMENT ODEC_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)

# Solves them with CVODE.
find_library(CVODE sundials_cvode REQUIRED)
find_library(SUNDIALS_CORE sundials_core REQUIRED)
add_library(odec_reference STATIC oracle/answers.cpp oracle/trajectory.cpp)
target_link_libraries(odec_reference PUBLIC odec_oracle PRIVATE ${CVODE} ${SUNDIALS_CORE})

odec_test(support)
odec_test(syntax odec_syntax)
odec_test(model odec_import)
odec_test(import odec_import)
odec_test(symbolic odec_import)
odec_test(oracle odec_oracle)
odec_test(kernel odec_numerics odec_codegen odec_device odec_test_arm)
odec_test(numerics odec_numerics odec_codegen odec_device odec_test_arm)
odec_test(integrate odec_test_solving odec_integrate odec_device odec_reference)
target_sources(integrate_test PRIVATE integrate/random_job.cpp)
odec_test(compile odec_derive odec_test_solving odec_test_arm)
find_program(PTXAS ptxas PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
target_compile_definitions(compile_test PRIVATE ODEC_PTXAS="${PTXAS}")
odec_test(runtime odec_test_solving odec_program odec_device)
target_include_directories(runtime_test SYSTEM PRIVATE ${CUDA_DRIVER_INCLUDE_DIR})

# Only ./dev fuzz builds this, with clang.
add_executable(odec_fuzz EXCLUDE_FROM_ALL fuzz/readers.cpp)
target_link_libraries(odec_fuzz PRIVATE odec_import odec_job odec_results odec_program)
target_link_options(odec_fuzz PRIVATE -fsanitize=fuzzer)

add_test(NAME host_stub COMMAND swing)
set_tests_properties(host_stub PROPERTIES PASS_REGULAR_EXPRESSION "damping 0.0: from 1.550 to 6.248 rad/s")

if(TARGET odec_python)
  set(environment ODEC_BUILD_DIR=${PROJECT_BINARY_DIR} ODEC_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache ODEC_CXX=${CMAKE_CXX_COMPILER}
      PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1 MPLBACKEND=agg)
  if(TARGET oderun-mpi)
    list(APPEND environment ODEC_MPIEXEC=${MPIEXEC_EXECUTABLE})
  endif()
  foreach(folder cli docs python)
    add_test(NAME pytest_${folder} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    set_tests_properties(pytest_${folder} PROPERTIES ENVIRONMENT "${environment}")
  endforeach()
endif()
