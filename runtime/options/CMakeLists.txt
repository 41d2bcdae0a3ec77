odec_library(options USES odec_program)
