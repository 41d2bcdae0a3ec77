find_path(EXPAT_INCLUDE_DIR expat.h REQUIRED)
find_library(EXPAT_LIBRARY NAMES libexpat.a expat REQUIRED)
odec_library(import USES odec_model PRIVATE ${EXPAT_LIBRARY})
target_include_directories(odec_import SYSTEM PRIVATE ${EXPAT_INCLUDE_DIR})
