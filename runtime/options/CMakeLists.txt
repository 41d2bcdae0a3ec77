odec_library(options USES odec_program PRIVATE odec_tables)
