add_subdirectory(support)
add_subdirectory(symbolic)
add_subdirectory(kernel)
add_subdirectory(codegen)
